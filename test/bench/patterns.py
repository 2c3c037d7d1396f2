"""The rate at which patterns and preferences catch up, and the skyline of a table."""

import sys
import time
from collections.abc import Iterator
from statistics import median

from bench.results import RATE, Figure
from bench.session import Session, require_equal
from bench.windows import Case, rates
from bench.workloads import Workload
from harness.database import Database

_EVENTS = Workload("patterns", [], on_event_time=True)

_PARTITION = "user_id % 10000"
_IN_ORDER = "(SELECT * FROM plain WHERE ts <= (SELECT max(ts) FROM plain) - interval '5 s') p"


def _steps(what: str, conditions: str, plain: str) -> Case:
    """Three adjacent events of a partition. The model calls their amounts a, b and c."""
    return Case(what, f"""
        SELECT count(*) AS events, sum(gain) FROM events MATCH_RECOGNIZE (
          PARTITION BY {_PARTITION} ORDER BY ts MEASURES c.amount - a.amount AS gain
          AFTER MATCH SKIP TO NEXT ROW PATTERN (a b c) DEFINE {conditions})""", f"""
        SELECT count(*) AS events, sum(c - a)
        FROM (SELECT lag(amount, 2) OVER w AS a, lag(amount) OVER w AS b, amount AS c
              FROM {_IN_ORDER} WINDOW w AS (PARTITION BY {_PARTITION} ORDER BY ts)) lagged
        WHERE {plain}""")


_PATTERNS = [
    _steps("Three steps, by constants",
           "a AS amount < 300, b AS amount BETWEEN 300 AND 700, c AS amount > 700",
           "a < 300 AND b BETWEEN 300 AND 700 AND c > 700"),
    _steps("Three steps, by earlier rows",
           "a AS amount < 300, b AS amount > a.amount, c AS amount > PREV(amount)",
           "a < 300 AND b > a AND c > b")]

_PARETO = """
    SELECT count(*) AS events, sum(a::numeric) FROM {}
    PREFERRING a LOWEST AND b LOWEST AND c LOWEST"""
_NOT_EXISTS = """
    SELECT count(*) AS events, sum(a::numeric) FROM {0} x WHERE NOT EXISTS (
      SELECT FROM {0} y WHERE y.a <= x.a AND y.b <= x.b AND y.c <= x.c
                          AND (y.a < x.a OR y.b < x.b OR y.c < x.c))"""


def _uniform(seed: int) -> str:
    return f"((hashint8extended(i, {seed}) & 2147483647) / 2147483648::float8)"


def _independent(first: int, end: int) -> str:
    return f"""SELECT {_uniform(1)} AS a, {_uniform(2)} AS b, {_uniform(3)} AS c
               FROM generate_series({first}::bigint, {end} - 1) i"""


def _opposed(first: int, end: int) -> str:
    """Spread over planes on which a + b + c is constant: 1.5, give or take 0.15."""
    level = " + ".join(_uniform(seed) for seed in range(4, 7))
    return f"""SELECT a + shift AS a, b + shift AS b, c + shift AS c
               FROM (SELECT *, (1.05 + 0.3 * ({level}) - a - b - c) / 3 AS shift
                     FROM generate_series({first}::bigint, {end} - 1) i,
                          LATERAL (SELECT {_uniform(1)}, {_uniform(2)}, {_uniform(3)}) p (a, b, c)
                    ) shifted"""


# Each with the least rate, and the least ratio to NOT EXISTS, that it aims at.
_POINTS = {"Independent": (_independent, 5e6, 20), "Anti-correlated": (_opposed, None, None)}


def catch_up(session: Session) -> Iterator[Figure]:
    with session.workers(1):
        for case, rate in rates(session, _EVENTS, _PATTERNS).items():
            yield Figure(f"{case.what}, catch-up", rate, RATE, at_least=2e6)


def preferences(session: Session) -> Iterator[Figure]:
    for what, (source, aim, _) in _POINTS.items():
        workload = Workload(source.__name__, [], source=source,
                            columns="a float8, b float8, c float8")
        case = Case(what, _PARETO.format("events"), _PARETO.format("plain"))
        with session.workers(1):
            rate = rates(session, workload, [case])[case]
        yield Figure(f"{what} Pareto of three, catch-up", rate, RATE, at_least=aim)


def skyline(session: Session) -> Iterator[Figure]:
    """NOT EXISTS gets a tenth of the rows, and is run once. Neither has parallel workers."""
    count = session.events // 5
    for what, (source, _, aim) in _POINTS.items():
        with session.database(_EVENTS, ["CREATE EXTENSION pg_weir"]) as database:
            database.execute("SET max_parallel_workers_per_gather = 0")
            for name, rows in (("whole", count), ("tenth", count // 10)):
                database.execute(f"CREATE TABLE {name} AS {source(0, rows)}")
                database.execute(f"VACUUM ANALYZE {name}")
            runs = [_timed(database, _PARETO.format("whole")) for _ in range(session.repeat)]
            theirs, answer = _timed(database, _NOT_EXISTS.format("tenth"))
            require_equal(what, _timed(database, _PARETO.format("tenth"))[1], answer)
        ours = median(seconds for seconds, _ in runs)
        print(f"{what}: {runs[0][1][0]:,} best rows; NOT EXISTS {theirs:.2f} s", file=sys.stderr)
        yield Figure(f"{what} skyline of {count:,} rows", ours, "{:.3f} s")
        yield Figure(f"{what}, to NOT EXISTS on a tenth", theirs / ours, "{:.1f}x", at_least=aim)


def _timed(database: Database, query: str) -> tuple[float, tuple[object, ...]]:
    start = time.perf_counter()
    (row,) = database.rows(query)
    return time.perf_counter() - start, row
