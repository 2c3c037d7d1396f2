"""How the time for each event grows with ten times the events, or ten times the groups."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from bench.results import RATE, Figure
from bench.session import Session, best
from bench.workloads import View, Workload


class _Case(NamedTuple):
    groups: int
    # How many times the input is loaded.
    passes: int = 1


_GROUPS = [_Case(10 ** power) for power in range(3, 7)]
_LONGER = _GROUPS[0]._replace(passes=10)


def _trial(session: Session, case: _Case, connections: int) -> float:
    """The seconds for each event."""
    view = View("buckets", f"user_id % {case.groups}", "int")
    workload = Workload(f"scale_{case.groups}_{case.passes}", [view])
    files = session.input(workload) * case.passes
    with session.database(workload, workload.continuous()) as database:
        seconds = session.load_and_sync(database, files, connections)
        session.compare(workload, database, {view.name: f"""
            SELECT key, {case.passes} * events AS events, {case.passes} * total
            FROM ({view.select("plain")}) once (key)"""})
    print(f"{case.groups:,} groups, {case.passes * session.events:,} events over {connections}: "
          f"{seconds:.2f} s", file=sys.stderr)
    return seconds / (case.passes * session.events)


def growth(session: Session) -> Iterator[Figure]:
    times: dict[_Case, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for connections in session.connections * session.repeat:
        for case in (*_GROUPS, _LONGER):
            times[case][connections].append(_trial(session, case, connections))
    each = {case: best(runs) for case, runs in times.items()}

    for case in _GROUPS:
        yield Figure(f"{case.groups:,} groups", 1 / each[case], RATE)
    steps = {f"{more.groups:,} groups, to {fewer.groups:,}": each[more] / each[fewer]
             for fewer, more in pairwise(_GROUPS)}
    steps[f"{_LONGER.passes * session.events:,} events, to {session.events:,}"] = (
        each[_LONGER] / each[_GROUPS[0]])
    for what, ratio in steps.items():
        yield Figure(what, ratio, "{:.2f}x the time each", under=1.5)
