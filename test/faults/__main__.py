"""Deals faults to a private cluster under a mixed load, and fails unless all results stay exact.

The seed fixes the faults and their order, but not the instant at which each strikes.
"""

import argparse
import itertools
import re
import sys
import time
from collections import Counter

from faults.campaign import deal, shuffled
from faults.kinds import FAULTS
from faults.target import SETTINGS, Target
from harness.cluster import temporary_cluster
from harness.installation import temporary_installation
from harness.project import BUILD, build_extension, parse_setting, run_tool


def run(target: Target, names: list[str], options: argparse.Namespace) -> None:
    began = time.monotonic()
    deck = itertools.islice(shuffled(target, names), options.faults)
    dealt: Counter[str] = Counter()
    while some := list(itertools.islice(deck, options.check_every)):
        deal(target, some, options.verbose)
        dealt.update(name.partition(":")[0] for name in some)
        events = target.check()
        print(f"exact after {dealt.total()} faults, {events:,} events and "
              f"{time.monotonic() - began:.0f} s")
    print(", ".join(f"{count} {kind}" for kind, count in dealt.most_common()))


def main() -> int:
    parser = argparse.ArgumentParser(prog="make faults", description=__doc__)
    add = parser.add_argument
    add("--faults", type=int, default=1000, help="how many (default 1000)")
    add("--seed", type=int, default=1, help="(default 1)")
    add("--check-every", type=int, default=100, metavar="N", help="faults (default 100)")
    add("--only", default="", metavar="REGEX", help=f"picks among: {'; '.join(FAULTS)}")
    add("--set", action="append", type=parse_setting, default=[], metavar="NAME=VALUE",
        help="a server setting")
    add("--verbose", action="store_true", help="print each fault")
    options = parser.parse_args()
    names = [name for name in FAULTS if re.search(options.only, name)]
    if not names:
        parser.error(f"no fault matches {options.only}")

    build_extension()
    with (temporary_installation() as installation,
          temporary_cluster(installation, {**SETTINGS, **dict(options.set)}) as cluster):
        try:
            run(Target(cluster, options.seed), names, options)
        finally:
            log = BUILD / f"faults-{options.seed}.log"
            log.write_text(cluster.log())
            print(f"The server's log is in {log}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    run_tool(main)
