"""Tests pg_weir on several major versions of PostgreSQL, and pg_upgrade to the newest of them.

One version is the server that PG_CONFIG names. The others are conda-forge's, which micromamba puts
in the build folder, each beside a build of its own.
"""

import argparse
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import conda, suites
from harness.project import BUILD, JOBS, PG_CONFIG, make_command, run_tool

VERSIONS = (15, 16, 17, 18)
_DAY = 24 * 3600


@dataclass(frozen=True)
class Server:
    pg_config: str
    build: Path


def major_version(pg_config: str) -> int:
    return int(re.findall(r"\d+", subprocess.check_output([pg_config, "--version"], text=True))[0])


def fetch(version: int) -> Server:
    if major_version(PG_CONFIG) == version:
        return Server(PG_CONFIG, BUILD)
    build = BUILD / f"pg{version}"
    prefix = conda.fetch(
        build / "postgresql", f"postgresql={version}",
        hint="Install it, or test a server that you have with `make test PG_CONFIG=... BUILD=...`")
    return Server(str(prefix / "bin/pg_config"), build)


def run_suites(server: Server, arguments: list[str]) -> suites.Tally:
    """Each suite has its own time limit."""
    environment = {**os.environ, "PG_CONFIG": server.pg_config, "BUILD": str(server.build)}
    status, lines = suites.run_runner([sys.executable, "-m", "harness.suites", *arguments], _DAY,
                                      environment)
    tally = suites.Tally()
    if counts := re.fullmatch(r"(\d+) passed, (\d+) failed\n", "".join(lines[-1:])):
        tally.passed = int(counts[1])
        tally.failed = [line.strip().removeprefix("FAILED ")
                        for line in lines[-1 - int(counts[2]):-1]]
    tally.record_exit(status)
    return tally


def run_upgrade(old: Server, new: Server) -> suites.Tally:
    subprocess.run(make_command(f"-j{JOBS}", "all", f"PG_CONFIG={new.pg_config}",
                                f"BUILD={new.build}"), check=True)
    os.environ.update(PG_CONFIG=old.pg_config, BUILD=str(old.build),
                      WEIR_NEW_PG_CONFIG=new.pg_config, WEIR_NEW_BUILD=str(new.build))
    report = BUILD / "upgrade.xml"
    return suites.run_with_junit(
        [sys.executable, "-m", "pytest", "test/integration/release/test_pg_upgrade.py",
         f"--junitxml={report}"], report, _DAY)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make test-all", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", default=[*suites.SUITES, "upgrade"],
                        metavar="SUITE[:WHICH]", help="as for `make test`, or `upgrade`")
    parser.add_argument("--only", default=VERSIONS, metavar="N,N", help="these major versions",
                        type=lambda text: sorted(map(int, text.split(","))))
    parser.add_argument("--timeout", type=float, default=suites.TIMEOUT,
                        help="seconds for each suite")
    options = parser.parse_intermixed_args()
    if options.suites == ["upgrade"] and len(options.only) < 2:
        parser.error("an upgrade takes two versions")

    servers = {version: fetch(version) for version in options.only}
    oldest, newest = min(servers), max(servers)
    chosen = [suite for suite in options.suites if suite != "upgrade"]
    results = {}
    for version, server in servers.items():
        if chosen:
            print(f"\n===== PostgreSQL {version}")
            results[f"PostgreSQL {version}"] = run_suites(
                server, [*chosen, f"--timeout={options.timeout}"])
        # The unit tests involve no server, so once is enough.
        chosen = [suite for suite in chosen if suite.partition(":")[0] != "unit"]
    if "upgrade" in options.suites and oldest != newest:
        print(f"\n===== pg_upgrade from {oldest} to {newest}")
        results["pg_upgrade"] = run_upgrade(servers[oldest], servers[newest])

    print()
    for name, tally in results.items():
        print(f"{name}: {tally.passed} passed, {len(tally.failed)} failed")
        print(*(f"FAILED {name}: {test}\n" for test in tally.failed), sep="", end="")
    failed = sum(len(tally.failed) for tally in results.values())
    print(f"{sum(tally.passed for tally in results.values())} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    run_tool(main)
