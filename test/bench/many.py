"""What filtered views cost when no event matches them.

Every event is of one of 100 users, who each have a view. The further views are of users with no
events. Their IDs lie among those of the 100, so that a batch's range of values rules out none.
"""

import itertools
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench import events, footprint
from bench.results import RATE, Figure
from bench.session import Session, best, require_equal, sync
from bench.workloads import Workload
from harness.cluster import wait_until
from harness.database import Database

MATCHED = events.REGIONS
_SPACING = 100


def _events(first: int, end: int) -> str:
    return (f"SELECT ts, region_id * {_SPACING} AS user_id, url, region_id, amount "
            f"FROM ({events.query(first, end)}) e")


_WORKLOAD = Workload("many", [], source=_events)


@dataclass(frozen=True)
class _Costs:
    creation_seconds: float
    load_seconds: float
    idle_percent: float


def _users(views: int) -> list[int]:
    matched = range(_SPACING, _SPACING * MATCHED + 1, _SPACING)
    others = (user for user in itertools.count(1) if user not in matched)
    return sorted([*matched, *itertools.islice(others, views - MATCHED)])


def _create(database: Database, users: list[int]) -> float:
    start = time.perf_counter()
    for number, user in enumerate(users, 1):
        database.execute(f"CREATE CONTINUOUS VIEW user_{user} AS "
                         f"SELECT count(*), sum(amount) FROM events WHERE user_id = {user}")
        if number % 1000 == 0:
            print(f"{number:,} views made in {time.perf_counter() - start:.0f} s", file=sys.stderr)
    sync(database)
    return time.perf_counter() - start


def _check(session: Session, database: Database, users: list[int], loads: int) -> None:
    totals = {user: (loads * count, loads * total) for user, count, total in database.rows(
        f"SELECT user_id, count(*), sum(amount) FROM ({_events(0, session.events)}) e GROUP BY 1")}
    for user in users:
        require_equal(f"user_{user}", database.rows(f"TABLE user_{user}"),
                      [totals.get(user, (0, None))])


def _costs(session: Session, views: int) -> _Costs:
    """The trials share a database, as its views take far longer to make than a load does."""
    users, files = _users(views), session.input(_WORKLOAD)
    times: dict[int, list[float]] = {connections: [] for connections in session.connections}
    with session.database(_WORKLOAD, _WORKLOAD.continuous()) as database:
        creation = _create(database, users)
        # Autovacuum would otherwise go through the grown catalogs during a trial.
        catalogs = database.value(
            "SELECT string_agg(oid::regclass::text, ', ') FROM pg_class "
            "WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind = 'r'")
        database.execute(f"VACUUM ANALYZE {catalogs}")
        for connections in session.connections * session.repeat:
            sync(database)
            database.execute("CHECKPOINT")
            times[connections].append(session.load_and_sync(database, files, connections))
            print(f"{views:,} views over {connections}: {times[connections][-1]:.2f} s",
                  file=sys.stderr)
        _check(session, database, users, sum(map(len, times.values())))
        # One that left during the measurement would take its processor time with it.
        wait_until(lambda: database.value("SELECT count(*) FROM weir.workers") <= 1,
                   "the extra workers to leave")
        idle = footprint.cpu_percent(lambda: footprint.workers(database), session.seconds)
    return _Costs(creation, best(times), idle)


def measure(session: Session) -> Iterator[Figure]:
    seconds = []
    for views in (MATCHED, session.views):
        costs, what = _costs(session, views), f"{views:,} filtered views"
        seconds.append(costs.load_seconds)
        yield Figure(what, session.events / costs.load_seconds, RATE)
        yield Figure(f"{what}, to create", costs.creation_seconds, "{:.1f} s")
        yield Figure(f"{what}, pg_weir's idle CPU", costs.idle_percent, "{:.1f}% of a core")
    yield Figure(f"{session.views:,} filtered views, to {MATCHED}", seconds[1] / seconds[0],
                 "{:.2f}x the time", under=3)
