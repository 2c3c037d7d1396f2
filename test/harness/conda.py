"""Programs from conda-forge, which micromamba puts in the build folder."""

import shutil
import subprocess
import sys
from pathlib import Path

from harness.project import HarnessError


def fetch(prefix: Path, *packages: str, hint: str = "Install it") -> Path:
    """Makes `prefix` an environment of these packages, unless it is one already."""
    wanted = " ".join(packages)
    # Written last, so that an interrupted download is begun again.
    complete = prefix / "complete"
    if not complete.exists() or complete.read_text() != wanted:
        if not shutil.which("micromamba"):
            raise HarnessError(f"micromamba, which fetches {wanted}, is not on PATH. {hint}")
        print(f"Fetching {wanted} into {prefix}", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        # With --quiet, it would not say why it failed.
        result = subprocess.run(["micromamba", "create", "--yes", "--prefix", prefix,
                                 "--override-channels", "--channel", "conda-forge", *packages],
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if result.returncode != 0:
            raise HarnessError(f"micromamba could not fetch {wanted}:\n{result.stdout[-2000:]}")
        complete.write_text(wanted)
    return prefix
