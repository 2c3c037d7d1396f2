"""Runs a stock server with a pg_weir that was built by `make sanitize`, and finds the reports."""

import os
import re
import subprocess
from pathlib import Path

from harness.project import HarnessError

ENABLED = bool(os.environ.get("SANITIZE"))

# A worker that exits with 1, as a sanitizer otherwise has it do, is just started again.
_COMMON_OPTIONS = "abort_on_error=1:print_stacktrace=1"
# The server frees nothing at exit. Fake stacks leave its depth check as it is, since that takes the
# address of a variable of its own, which stays on the real stack.
_ADDRESS_OPTIONS = "detect_leaks=0:detect_stack_use_after_return=1"

_REPORT = re.compile(r"==\d+==.*(?:ASan|Sanitizer)|\S+:\d+:\d+: runtime error: |Sanitizer: CHECK")


def _starter(folder: Path) -> Path:
    """An empty library whose constructor starts ASan before that of any other library runs.

    ASan would otherwise start at the first malloc(). In Debian's server that comes from p11-kit's
    constructor, inside newlocale(), and the server then hangs at its first setlocale().
    """
    library = folder / "asan_starter.so"
    if not library.exists():
        subprocess.run(["g++", "-shared", "-fPIC", "-fsanitize=address", "-Wl,-z,initfirst",
                        "-x", "c++", os.devnull, "-o", library], check=True)
    return library


def server_variables(libraries: Path) -> dict[str, str]:
    """What a server needs in its environment to load the pg_weir in that folder."""
    if not ENABLED:
        return {}
    library = libraries / "pg_weir.so"
    needed = subprocess.check_output(["ldd", library], text=True)
    paths = dict(re.findall(r"(\S+)\.so\S* => (/\S+)", needed))
    if "libasan" not in paths:
        raise HarnessError(f"{library} is not linked with AddressSanitizer; build it with g++")
    # ASan must come first, to take over malloc() and the server's longjmp(). It looks for the C++
    # library's function that throws only once, at start-up, so that must be there by then.
    return {"LD_PRELOAD": f"{paths['libasan']} {paths['libstdc++']} {_starter(libraries)}",
            "ASAN_OPTIONS": f"{_COMMON_OPTIONS}:{_ADDRESS_OPTIONS}",
            "UBSAN_OPTIONS": _COMMON_OPTIONS}


def check_log(log: str) -> None:
    """Every process of a server reports to its log, whether or not a client notices."""
    if report := _REPORT.search(log):
        raise HarnessError(f"a sanitizer reported in the server:\n{log[report.start():][:20_000]}")
