"""The README's example runs when pg_weir is installed from each kind of package.

Each goes into a private copy of the server. The archive and the clone have the last commit.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import account, console
from harness.cluster import temporary_cluster
from harness.database import Database
from harness.installation import Installation
from harness.project import JOBS, PG_CONFIG, ROOT, exit_on_termination, make_command
from test_manual import watch_readme_example

# Each is a library of its own. A server with no stream connects to nothing.
CONNECTORS = ["connector 'kafka', brokers '127.0.0.1:9092'", "connector 'mqtt', host '127.0.0.1'",
              "connector 'http', url 'http://127.0.0.1/'"]


@pytest.fixture
def bare() -> Iterator[Installation]:
    exit_on_termination()
    with account.temporary_folder() as root:
        installation = Installation(root)
        installation.copy_server()
        yield installation


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def package(target: str, folder: Path) -> Path:
    run(*make_command(f"-j{JOBS}", target, f"PACKAGES={folder}"))
    (file,) = folder.iterdir()
    return file


def install_from_source(source: Path, installation: Installation) -> None:
    make = ["make", "-C", source, "BUILD=.build", f"PG_CONFIG={PG_CONFIG}"]
    run(*make, f"-j{JOBS}")
    run(*make, "install", f"DESTDIR={installation.root}")


def check(installation: Installation, tmp_path: Path) -> None:
    account.give(installation.root)
    with temporary_cluster(installation) as cluster:
        maps = Path(f"/proc/{cluster.postmaster_pid()}/maps").read_text()
        assert set(re.findall(r"/\S*pg_weir\.so", maps)) == {
            str(installation.folder("pkglibdir") / "pg_weir.so")}
        watch_readme_example(cluster, tmp_path)
        database = Database.create(cluster, "watched")
        for options in CONNECTORS:
            database.execute(f"CREATE SERVER peer FOREIGN DATA WRAPPER weir OPTIONS ({options});"
                             " DROP SERVER peer")
        with console.running(database) as running:
            assert b"Sign in" in console.Visitor(running).request("/console.js").read()
        assert cluster.crashes() == []


def test_archive(bare: Installation, tmp_path: Path) -> None:
    archive = package("dist", tmp_path / "packages")
    run("tar", "--extract", "--file", archive, "--directory", tmp_path)
    install_from_source(tmp_path / archive.name.removesuffix(".tar.gz"), bare)
    check(bare, tmp_path)


def test_clone(bare: Installation, tmp_path: Path) -> None:
    run("git", "clone", "--quiet", ROOT.as_uri(), tmp_path / "clone")
    install_from_source(tmp_path / "clone", bare)
    check(bare, tmp_path)


def test_debian_package(bare: Installation, tmp_path: Path) -> None:
    file = package("deb", tmp_path / "packages")
    needs = run("dpkg-deb", "--field", file, "Depends").strip()
    assert re.search(r"^postgresql-\d+, libc6 .*libstdc\+\+6 ", needs)
    run("dpkg-checkbuilddeps", "-I", "-d", needs, "-c", "", os.devnull)
    run("dpkg-deb", "--extract", file, bare.root)
    check(bare, tmp_path)
