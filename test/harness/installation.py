"""A private copy of PostgreSQL with pg_weir installed into it.

The server finds its libraries and shared files relative to its own binary. So copies of those
folders under another root are a complete installation, and `make install DESTDIR=root` adds to it.
"""

import contextlib
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import account
from harness.project import HarnessError, make_command, pg_config

# Large, and of no use to a running server; and any pg_weir that the system has.
_LEFT_OUT = shutil.ignore_patterns("bitcode", "pgxs", "man", "doc", "*.a", "pg_weir*")


class Installation:
    def __init__(self, root: Path) -> None:
        self.root = root

    def folder(self, option: str) -> Path:
        """The private counterpart of a pg_config path, such as "sharedir"."""
        return self.root / pg_config(option).relative_to("/")

    def program(self, name: str) -> Path:
        return self.folder("bindir") / name

    def install(self) -> None:
        """Copies PostgreSQL if that is yet to be done, and installs the present pg_weir."""
        for option in ("bindir", "pkglibdir", "sharedir"):
            if not self.folder(option).exists():
                shutil.copytree(pg_config(option), self.folder(option), symlinks=True,
                                ignore=_LEFT_OUT)
        subprocess.run(make_command("install", f"DESTDIR={self.root}"), check=True)
        account.give(self.root)

    def settings(self) -> dict[str, str]:
        """What the server must be told in order to load this copy's pg_weir, and no other.

        Usually nothing. But conda patches a prefix into its binaries, and a copy of those still
        looks in the original folders.
        """
        version, libraries = subprocess.check_output(
            [self.program("pg_config"), "--version", "--pkglibdir"], text=True).splitlines()
        if Path(libraries).resolve() == self.folder("pkglibdir").resolve():
            return {}
        if int(re.findall(r"\d+", version)[0]) < 18:
            raise HarnessError(f"this build of {version} does not run from a copy of its folders")
        return {"dynamic_library_path": str(self.folder("pkglibdir")),
                "extension_control_path": str(self.folder("sharedir"))}


@contextlib.contextmanager
def temporary_installation() -> Iterator[Installation]:
    with account.temporary_folder() as root:
        installation = Installation(root)
        installation.install()
        yield installation
