"""The account that servers run as: the caller's, or `nobody` for root, which PostgreSQL refuses.

`nobody` may be unable to read the checkout, so all that a server needs is put in a folder of its
own. Unlike `postgres`, it has no rights over the system's cluster.
"""

import contextlib
import os
import pwd
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.project import HarnessError

_NOBODY = pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def run(*command: str | Path, folder: Path = Path("/"),
        variables: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a command as the server's account, out of reach of Ctrl-C, and captures its output."""
    return subprocess.run(
        command, cwd=folder, env={**os.environ, **(variables or {})}, text=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        start_new_session=True,
        user=_NOBODY.pw_uid if _NOBODY else None,
        group=_NOBODY.pw_gid if _NOBODY else None,
        extra_groups=[] if _NOBODY else None)


def give(path: Path) -> None:
    """Makes the server's account the owner of a file, or of a folder and all that is in it."""
    if _NOBODY:
        for entry in (path, *path.rglob("*")):
            os.chown(entry, _NOBODY.pw_uid, _NOBODY.pw_gid, follow_symlinks=False)


def make_folder(path: Path) -> None:
    """Only the server's account and root can enter it, which is what guards a socket inside."""
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)
    give(path)
    if run("test", "-w", path).returncode != 0:
        raise HarnessError(f"the server's account cannot reach {path}; use a folder under /tmp")


@contextlib.contextmanager
def temporary_folder(parent: Path = Path("/tmp")) -> Iterator[Path]:
    """TMPDIR is not consulted: it may be private to the caller, or too long for a socket's path."""
    path = Path(tempfile.mkdtemp(prefix="weir-", dir=parent))
    try:
        make_folder(path)
        yield path
    finally:
        shutil.rmtree(path)
