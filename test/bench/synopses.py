"""Distinct counts and percentiles in a view that catches up, beside the extensions for them.

Each is computed for each region. The extensions query a table of the same events that is in memory,
with the server's usual parallel plans. Each gets the least of a few accuracies at which its
measured error is no larger than ours.
"""

import math
import sys
import time
from collections.abc import Iterator
from statistics import fmean, median

from bench import events
from bench.results import Figure, comparison
from bench.session import Session, resume
from bench.workloads import Workload
from harness.database import Database
from harness.project import HarnessError

_EVENTS = Workload("synopses", [])
_FRACTION = 0.99

# By the extension: what is measured, our call, and its calls in rising order of accuracy.
_CASES = {
    "hll": ("Distinct count", "weir.approx_count_distinct(user_id)",
            [f"hll_cardinality(hll_add_agg(hll_hash_integer(user_id), {precision}))"
             for precision in (14, 15, 16)]),
    "tdigest": ("Percentile", f"weir.approx_percentile(user_id, {_FRACTION})",
                [f"tdigest_percentile(user_id, {compression}, {_FRACTION})"
                 for compression in (50, 100, 200, 400, 800, 1600)]),
}

# For each region: the relative error of a count, or the error of a percentile's rank.
_ERRORS = {
    "hll": "SELECT value / count(DISTINCT user_id)::float8 - 1",
    "tdigest": f"SELECT avg((user_id <= value)::int)::float8 - {_FRACTION}",
}


def _select(call: str, source: str) -> str:
    return f"SELECT region_id, {call} AS value FROM {source} GROUP BY region_id"


def _error(database: Database, extension: str, result: str) -> float:
    """The root of the mean square."""
    errors = database.rows(f"{_ERRORS[extension]} FROM plain JOIN {result} USING (region_id)"
                           " GROUP BY region_id, value")
    return math.sqrt(fmean(error ** 2 for (error,) in errors))


def _rival(session: Session, database: Database, extension: str, aim: float) -> tuple[float, float]:
    """Its seconds and its error."""
    database.execute(f"CREATE EXTENSION {extension}")
    for call in _CASES[extension][2]:
        database.execute("DROP TABLE IF EXISTS theirs")
        database.execute(f"CREATE TABLE theirs AS {_select(call, 'plain')}")
        error = _error(database, extension, "theirs")
        if error <= aim:
            break
    times = []
    for _ in range(session.repeat):
        start = time.perf_counter()
        database.rows(_select(call, "plain"))
        times.append(time.perf_counter() - start)
    print(f"{call}: {median(times):.2f} s", file=sys.stderr)
    return median(times), error


def catch_up(session: Session) -> Iterator[Figure]:
    count = session.event_count(_EVENTS)
    statements = _EVENTS.continuous()
    for extension, (_, call, _) in _CASES.items():
        statements += [f"CREATE CONTINUOUS VIEW beside_{extension} AS {_select(call, 'events')}",
                       f"ALTER CONTINUOUS VIEW beside_{extension} PAUSE"]
    times: dict[str, list[float]] = {extension: [] for extension in _CASES}
    for trial in range(session.repeat):
        with session.database(_EVENTS, statements) as database:
            session.load(database, session.input(_EVENTS), 1)
            for extension, seconds in times.items():
                seconds.append(resume(database, f"beside_{extension}"))
            if trial == session.repeat - 1:
                database.execute(f"CREATE UNLOGGED TABLE plain AS {events.query(0, count)}")
                database.execute("VACUUM ANALYZE plain")
                for extension, seconds in times.items():
                    yield from _figures(session, database, extension, count / median(seconds))


def _figures(session: Session, database: Database, extension: str, rate: float) -> Iterator[Figure]:
    what = _CASES[extension][0]
    if database.value(f"SELECT count(*) FROM beside_{extension}") != events.REGIONS:
        raise HarnessError(f"wrong result in {what}: regions are missing")
    error = _error(database, extension, f"beside_{extension}")
    yield Figure(f"{what}, error", error, "{:.3%}", under=0.01 if extension == "hll" else 0.002)
    if not database.rows("SELECT FROM pg_available_extensions WHERE name = %s", [extension]):
        print(f"No comparison with {extension}: install postgresql-VERSION-{extension}",
              file=sys.stderr)
        yield from comparison(what, rate, {}, {})
        return
    seconds, their_error = _rival(session, database, extension, error)
    yield Figure(f"{what}, error of {extension}", their_error, "{:.3%}")
    yield from comparison(what, rate, {extension: session.event_count(_EVENTS) / seconds},
                          {extension: 3})
