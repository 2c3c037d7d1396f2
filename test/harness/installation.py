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
from harness.project import BUILD, PG_CONFIG, HarnessError, make_command, pg_config

# Large, and of no use to a running server; and any pg_weir that the system has.
_LEFT_OUT = shutil.ignore_patterns("bitcode", "pgxs", "man", "doc", "terminfo", "*.a", "pg_weir*")


def _move_prefix(program: Path, old: Path, new: Path) -> None:
    """Rewrites the paths in a binary that conda has installed.

    conda puts its prefix in place of a longer one, and pads each string with zeros. The compiler
    had folded the old lengths into the code that makes paths relative, which now never matches.
    """
    def moved(match: re.Match[bytes]) -> bytes:
        text = match[1].replace(bytes(old), bytes(new))
        return text.ljust(len(match[0]), b"\0") if len(text) < len(match[0]) else match[0]

    content = program.read_bytes()
    if content.startswith(b"\x7fELF") and bytes(old) in content:
        program.write_bytes(re.sub(rb"(%s[^\0]*)\0+" % re.escape(bytes(old)), moved, content))


class Installation:
    def __init__(self, root: Path, server: str = PG_CONFIG, build: Path = BUILD) -> None:
        """`server` is the pg_config of the original, and `build` has pg_weir built against it."""
        self.root = root
        self._server = server
        self._build = build

    def folder(self, option: str) -> Path:
        """The private counterpart of a pg_config path, such as "sharedir"."""
        return self.root / pg_config(option, self._server).relative_to("/")

    def program(self, name: str) -> Path:
        return self.folder("bindir") / name

    def copy_server(self) -> None:
        for option in ("bindir", "pkglibdir", "sharedir"):
            shutil.copytree(pg_config(option, self._server), self.folder(option), symlinks=True,
                            ignore=_LEFT_OUT)
        prefix = pg_config("bindir", self._server).parent
        if (prefix / "conda-meta").exists():
            for program in self.folder("bindir").iterdir():
                if not program.is_symlink():
                    _move_prefix(program, prefix, self.folder("bindir").parent)
        libraries = pg_config("pkglibdir", str(self.program("pg_config")))
        if libraries.resolve() != self.folder("pkglibdir").resolve():
            raise HarnessError(f"the PostgreSQL in {prefix} does not run from a copy")

    def install(self) -> None:
        """Copies PostgreSQL if that is yet to be done, and installs the present pg_weir."""
        if not self.folder("bindir").exists():
            self.copy_server()
        subprocess.run(make_command("install", f"DESTDIR={self.root}", f"BUILD={self._build}",
                                    f"PG_CONFIG={self._server}"), check=True)
        account.give(self.root)


@contextlib.contextmanager
def temporary_installation(server: str = PG_CONFIG, build: Path = BUILD) -> Iterator[Installation]:
    with account.temporary_folder() as root:
        installation = Installation(root, server, build)
        installation.install()
        yield installation
