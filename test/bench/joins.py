"""How fast joins of streams catch up, and the memory of one whose state does not fit in it."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median

from bench.footprint import worker_megabytes
from bench.results import RATE, Figure
from bench.session import Session, require_equal, resume, sync
from bench.workloads import Workload
from harness.database import Database

_EMPTY = Workload("joins", [])
_COLUMNS = "ts timestamptz, id bigint, product int, amount int, note text"
_CREATE = ["CREATE EXTENSION pg_weir", *(
    f"CREATE STREAM {name} ({_COLUMNS}) WITH (event_time = 'ts', lateness = '1 s')"
    for name in ("orders", "lines"))]
_LINES_PER_ORDER = 15
_EVENTS_AT_ONCE = 20_000
_MEMORY_MEGABYTES = 64
_SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Case:
    what: str
    # FROM, in which {o} is the orders and {l} the lines; and the same for tables, if it differs.
    item: str
    plain: str | None = None

    def select(self, plain: bool) -> str:
        prefix = "plain_" if plain else ""
        item = (plain and self.plain or self.item).format(o=f"{prefix}orders", l=f"{prefix}lines")
        return ("SELECT count(*), sum(o.amount + l.amount) AS amount, count(l.note) AS notes"
                f" FROM {item}")


_BOUND = "l.ts BETWEEN o.ts AND o.ts + interval '10 s'"
_LAST_MINUTE = "(SELECT * FROM {x} WHERE ts > (SELECT max(ts) FROM {x}) - interval '1 min')"
_CASES = [
    Case("Inner join", "{o} o JOIN {l} l USING (id)"),
    Case("Left join", "{o} o LEFT JOIN {l} l USING (id)"),
    Case("Interval join", f"{{o}} o JOIN {{l}} l ON o.id = l.id AND {_BOUND}"),
    Case("Left interval join", f"{{o}} o LEFT JOIN {{l}} l ON o.id = l.id AND {_BOUND}"),
    Case("Join with a new key in each event", "{o} o JOIN {l} l ON o.ts = l.ts"),
    Case("Join of sliding windows",
         "sliding({o}, '1 min') o JOIN sliding({l}, '1 min') l USING (id)",
         f"{_LAST_MINUTE.format(x='{o}')} o JOIN {_LAST_MINUTE.format(x='{l}')} l USING (id)"),
    Case("One-sided join", "{l} l JOIN last_rows({o}, 5000) o USING (id)",
         "{l} l JOIN {o} o USING (id)"),
]


def _rows(first: int, count: int, are_orders: bool) -> str:
    """An event each millisecond. A line is of one of the last hundred orders."""
    period = _LINES_PER_ORDER + 1
    back = "0" if are_orders else "i * 7919 % 100"
    return (f"SELECT to_timestamp(i / 1000.0), greatest(i / {period} - {back}, 0), i % 1000,"
            " i % 997, repeat(md5(i::text), 2)"
            f" FROM generate_series({first}::bigint, {first + count - 1}) i"
            f" WHERE (i % {period} = 0) = {are_orders}")


def _load(database: Database, events: int) -> None:
    for name in ("orders", "lines"):
        database.execute(f"CREATE UNLOGGED TABLE plain_{name} ({_COLUMNS})")
    for first in range(0, events, _EVENTS_AT_ONCE):
        database.execute("; ".join(
            f"WITH e AS (INSERT INTO plain_{name} {_rows(first, _EVENTS_AT_ONCE, name == 'orders')}"
            f" RETURNING *) INSERT INTO {name} TABLE e" for name in ("orders", "lines")))


def _paused(name: str, select: str) -> list[str]:
    return [f"CREATE CONTINUOUS VIEW {name} AS {select}", f"ALTER CONTINUOUS VIEW {name} PAUSE"]


def _check(database: Database, views: dict[str, Case]) -> None:
    for name, case in views.items():
        require_equal(name, database.rows(f"TABLE {name}"), database.rows(case.select(True)))


def catch_up(session: Session) -> Iterator[Figure]:
    events = max(session.events // 5 // _EVENTS_AT_ONCE, 1) * _EVENTS_AT_ONCE
    views = {f"view_{number}": case for number, case in enumerate(_CASES)}
    statements = [each for name in views for each in _paused(name, views[name].select(False))]
    bounded = {name: case for name, case in views.items() if _BOUND in case.item}
    times: dict[Case, list[float]] = defaultdict(list)
    for _ in range(session.repeat):
        with session.database(_EMPTY, _CREATE + statements) as database:
            _load(database, events)
            for name, case in views.items():
                times[case].append(resume(database, name))
                print(f"{case.what}: {times[case][-1]:.2f} s", file=sys.stderr)
            _check(database, {name: case for name, case in views.items() if name not in bounded})
            database.execute("SELECT weir.advance(name, now()) FROM weir.streams")
            sync(database)
            _check(database, bounded)
    for case, runs in times.items():
        yield Figure(f"{case.what}, catch-up", events / median(runs), RATE,
                     at_least=500_000 if case is _CASES[0] else None)


def state(session: Session) -> Iterator[Figure]:
    """Each side is one transaction, its keys are in no order, and each row has two matches."""
    count = 5 * _MEMORY_MEGABYTES * 2**20 // 320
    rows = (f"SELECT to_timestamp(0), i * 7919 % {count // 2}, 0, 1, repeat(md5(i::text), 10)"
            f" FROM generate_series(1::bigint, {count // 2 * 2}) i")
    select = ("SELECT count(*), count(*) FILTER (WHERE o.note = l.note) AS alike"
              " FROM orders o JOIN lines l USING (id)")
    with session.database(_EMPTY, _CREATE + _paused("pairs", select)) as database:
        for name in ("orders", "lines"):
            database.execute(f"INSERT INTO {name} {rows}")
        database.execute(f"ALTER SYSTEM SET weir.state_memory = '{_MEMORY_MEGABYTES}MB'")
        database.execute("SELECT pg_reload_conf()")
        try:
            watcher, peak = Database(session.cluster, database.name), 0.0
            with ThreadPoolExecutor() as pool:
                seconds = pool.submit(resume, database, "pairs")
                while not seconds.done():
                    peak = max(peak, worker_megabytes(watcher))
                    time.sleep(_SAMPLE_SECONDS)
            watcher.disconnect()
        finally:
            database.execute("ALTER SYSTEM RESET weir.state_memory")
            database.execute("SELECT pg_reload_conf()")
        require_equal("pairs", database.rows("TABLE pairs"), [(count // 2 * 4, count // 2 * 2)])
        megabytes = database.value("SELECT state_bytes FROM weir.queries") / 2**20
    what = f"Join with weir.state_memory = {_MEMORY_MEGABYTES}MB"
    yield Figure(f"{what}, state", megabytes, "{:.0f} MB", at_least=10 * _MEMORY_MEGABYTES)
    yield Figure(f"{what}, worker's peak", peak, "{:.0f} MB private", under=2 * _MEMORY_MEGABYTES)
    yield Figure(f"{what}, catch-up", 2 * count / seconds.result(), RATE)
