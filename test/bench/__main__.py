"""Measures pg_weir on a private cluster, and prints each figure beside the one that it aims at."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import bulk, chain, footprint, joins, nexmark, single_rows, steady, windows
from bench.session import Figure, Session
from bench.workloads import W1, W2, W3, W4, W5
from harness.cluster import Settings, temporary_cluster
from harness.installation import temporary_installation
from harness.project import HarnessError, build_extension, parse_setting, run_tool

MEASUREMENTS: dict[str, Callable[[Session], Iterator[Figure]]] = {
    **{w.name: partial(bulk.throughput, workload=w) for w in (W1, W2, W3, W4, W5)},
    "catchup": bulk.catch_up,
    "windows": windows.catch_up,
    "chain": chain.measure,
    "joins": joins.catch_up,
    "joinstate": joins.state,
    "nexmark": nexmark.catch_up,
    "wal": bulk.wal,
    "inserts": single_rows.inserts,
    "delay": single_rows.delay,
    "idle": footprint.idle,
    "memory": footprint.memory,
    "steady": steady.growth,
}

# For views and baselines alike. No checkpoint falls inside a trial; each starts after one.
SETTINGS: Settings = {"fsync": "on", "shared_buffers": "1GB", "work_mem": "64MB",
                      "max_wal_size": "8GB", "checkpoint_timeout": "1h"}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    add = parser.add_argument
    add("--only", type=lambda text: text.split(","), default=list(MEASUREMENTS), metavar="A,B",
        help=f"some of {', '.join(MEASUREMENTS)}")
    add("--repeat", type=int, default=3, help="report the median of this many (default 3)")
    add("--events", type=int, default=5_000_000,
        help="in a load (default 5000000); w5, steady, joins, nexmark and some windows take a "
             "fifth, and memory ten times as many")
    add("--queries", type=lambda text: text.split(","), default=[], metavar="Q,R",
        help="some of Nexmark's q0 to q23 (default all)")
    add("--seconds", type=int, default=5, help="of each single-row trial (default 5)")
    add("--connections", type=int, nargs="+", default=[1, 2], metavar="N",
        help="report the best of these (default 1 2)")
    add("--no-trigger", action="store_true", help="leave out the slowest baseline")
    add("--set", action="append", type=parse_setting, default=[], metavar="NAME=VALUE",
        help="a server setting")
    add("--folder", type=Path, default=Path("/var/tmp"),
        help="on the disk to measure (default /var/tmp, as /tmp may be in memory)")
    options = parser.parse_args()
    if unknown := set(options.only) - set(MEASUREMENTS):
        parser.error(f"no measurement {', '.join(unknown)}; there are {', '.join(MEASUREMENTS)}")
    return options


def report_line(figure: Figure) -> str:
    line = f"{figure.what:<52}{figure.form.format(figure.value):>24}"
    if figure.at_least is not None:
        met, aim = figure.value >= figure.at_least, f">= {figure.form.format(figure.at_least)}"
    elif figure.under is not None:
        met, aim = figure.value < figure.under, f"< {figure.form.format(figure.under)}"
    else:
        return line
    return f"{line}   {'met' if met else 'SHORT':<6} {aim}"


def describe(session: Session, settings: Settings) -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    with session.cluster.connect() as connection:
        version = connection.info.parameter_status("server_version")
    return (f"PostgreSQL {version}, {len(os.sched_getaffinity(0))} cores of "
            f"{processor[1] if processor else os.uname().machine}\n"
            f"{', '.join(f'{name} = {value}' for name, value in settings.items())}\n"
            f"{session.events:,} events; the median of {session.repeat}; the best of "
            f"{' and '.join(map(str, session.connections))} connections\n")


def main() -> int:
    options = parse_options()
    settings = {**SETTINGS, **dict(options.set)}
    build_extension()
    with (temporary_installation() as installation,
          temporary_cluster(installation, settings, options.folder.resolve()) as cluster):
        session = Session(cluster, options.events, options.repeat, options.seconds,
                          options.connections, not options.no_trigger, options.queries)
        report = [describe(session, settings)]
        try:
            for name in options.only:
                print(f"Measuring {name}", file=sys.stderr)
                report += map(report_line, MEASUREMENTS[name](session))
        finally:
            # What was measured before a failure is still worth having.
            print("", *report, sep="\n")
            if crashes := cluster.crashes():
                raise HarnessError("the server crashed:\n" + "\n".join(crashes))
    return 0


if __name__ == "__main__":
    run_tool(main)
