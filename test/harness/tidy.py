"""Runs clang-tidy on many files at once, skipping those that passed and have not changed since."""

import hashlib
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import cmake, layers
from harness.project import BUILD, JOBS, ROOT

_FINDING_START = re.compile(r"^(?=\S+:\d+:\d+: (?:error|warning): )", re.MULTILINE)


def check(files: list[Path]) -> bool:
    """Headers are checked as a part of the source files that include them."""
    folder = cmake.configure()
    commands = {Path(entry["file"]): entry["command"]
                for entry in json.loads((folder / "compile_commands.json").read_text())}
    setup = subprocess.check_output(["clang-tidy", "--version"])
    setup += (ROOT / ".clang-tidy").read_bytes()
    passes = BUILD / "tidy"
    passes.mkdir(exist_ok=True)

    def findings(source: Path) -> list[str]:
        if source not in commands:
            return [f"{source}: CMakeLists.txt gives it no compile command\n"]
        inputs = [path.read_bytes() for path in sorted(layers.closure(source))]
        digest = hashlib.sha256(b"\0".join([setup, commands[source].encode(), *inputs]))
        passed = passes / digest.hexdigest()
        if passed.exists():
            return []
        result = subprocess.run(["clang-tidy", "--quiet", "-p", folder, source],
                                capture_output=True, text=True)
        if result.returncode != 0:
            return _FINDING_START.split(result.stdout or f"{source}: {result.stderr}")
        passed.touch()
        return []

    # A finding in a header comes once from each file that includes it.
    shown: set[str] = set()
    pool = ThreadPoolExecutor(JOBS)
    try:
        for found in pool.map(findings, [file for file in files if file.suffix == ".cpp"]):
            print(*(finding for finding in found if finding not in shown), sep="", end="")
            shown.update(found)
    finally:
        pool.shutdown(cancel_futures=True)
    return not shown
