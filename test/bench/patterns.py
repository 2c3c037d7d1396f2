"""The rate at which patterns and preferences catch up, and the skyline of a table."""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from bench import events
from bench.results import RATE, Figure
from bench.session import Session, require_equal
from bench.windows import Case, rates
from bench.workloads import Workload

_EVENTS = Workload("patterns", [], on_event_time=True)
_FEWER = replace(_EVENTS, name="fewer_patterns", input_divisor=5)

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

_INDEPENDENT = ("user_id", "amount", "region_id")
# Their sum is nearly constant, so a row that is good in one is bad in another.
_OPPOSED = ("user_id / 1000", "amount", "region_id - user_id / 1000 - amount")


def _pareto(scores: tuple[str, ...]) -> str:
    return "PREFERRING " + " AND ".join(f"{score} LOWEST" for score in scores)


def _not_exists(table: str, scores: tuple[str, ...]) -> str:
    rows = f"(SELECT {', '.join(scores)} FROM {table})"
    return f"""SELECT count(*) AS events, sum(a) FROM {rows} x (a, b, c) WHERE NOT EXISTS (
                 SELECT FROM {rows} y (d, e, f)
                 WHERE d <= a AND e <= b AND f <= c AND (d < a OR e < b OR f < c))"""


def _skyline(table: str, scores: tuple[str, ...]) -> str:
    return f"SELECT count(*) AS events, sum({scores[0]}) FROM {table} {_pareto(scores)}"


def _preference(what: str, scores: tuple[str, ...]) -> Case:
    return Case(what, _skyline("events", scores), _skyline("plain", scores))


def catch_up(session: Session) -> Iterator[Figure]:
    independent = _preference("Pareto of three, independent", _INDEPENDENT)
    aims = {**dict.fromkeys(_PATTERNS, 2e6), independent: 5e6}
    with session.workers(1):
        found = rates(session, _EVENTS, list(aims))
        found |= rates(session, _FEWER, [_preference("Pareto of three, anti-correlated", _OPPOSED)])
    for case, rate in found.items():
        yield Figure(f"{case.what}, catch-up", rate, RATE, at_least=aims.get(case))


def skyline(session: Session) -> Iterator[Figure]:
    """NOT EXISTS gets a tenth of the rows, or a hundredth if they are anti-correlated."""
    count = session.event_count(_FEWER)
    with session.database(_FEWER, ["CREATE EXTENSION pg_weir"]) as database:
        database.execute("SET max_parallel_workers_per_gather = 0")

        def timed(query: str) -> tuple[float, object]:
            start = time.perf_counter()
            rows = database.rows(query)
            return time.perf_counter() - start, rows

        for name, rows in (("whole", count), ("tenth", count // 10), ("hundredth", count // 100)):
            database.execute(f"CREATE TABLE {name} AS {events.query(0, rows)}")
            database.execute(f"VACUUM ANALYZE {name}")
        for what, scores, part, aim in (("Independent", _INDEPENDENT, "tenth", 20),
                                        ("Anti-correlated", _OPPOSED, "hundredth", None)):
            ours = median(timed(_skyline("whole", scores))[0] for _ in range(session.repeat))
            runs = [timed(_not_exists(part, scores)) for _ in range(session.repeat)]
            theirs = median(seconds for seconds, _ in runs)
            require_equal(what, database.rows(_skyline(part, scores)), runs[0][1])
            best = database.rows(_skyline("whole", scores))[0][0]
            print(f"{what}: {best:,} best rows; NOT EXISTS {theirs:.2f} s", file=sys.stderr)
            yield Figure(f"{what} skyline of {count:,} rows", ours, "{:.3f} s")
            yield Figure(f"{what}, to NOT EXISTS on a {part}", theirs / ours, "{:.2f}x",
                         at_least=aim)
