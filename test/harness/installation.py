"""A private copy of PostgreSQL with pg_weir installed into it.

The server finds its libraries and shared files relative to its own binary. So copies of those
folders under another root are a complete installation, and `make install DESTDIR=root` adds to it.
"""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import account
from harness.project import make_command, pg_config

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


@contextlib.contextmanager
def temporary_installation() -> Iterator[Installation]:
    with account.temporary_folder() as root:
        installation = Installation(root)
        installation.install()
        yield installation
