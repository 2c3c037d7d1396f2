"""Transforms: each way of writing a target, and a chain of them under one COPY."""

import time
from collections.abc import Iterator
from statistics import median

from bench import events
from bench.footprint import worker_megabytes
from bench.results import RATE, Figure
from bench.session import Session, require_equal, send, sync
from bench.workloads import W1
from harness.database import Database

_COPY_PASSES = 2
_SAMPLE_SECONDS = 0.02

_STREAM = W1.continuous()[:2]
_TOTALS = "CREATE TABLE target (url text PRIMARY KEY, amount bigint)"
_UPSERT = ("INSERT INTO target AS t SELECT url, amount FROM {}"
           " ON CONFLICT (url) DO UPDATE SET amount = t.amount + excluded.amount")
_TARGETS = {
    "a stream": (f"CREATE STREAM target ({events.COLUMNS})", "INSERT INTO target TABLE events"),
    "a table": ("CREATE TABLE target (LIKE events)", "INSERT INTO target TABLE events"),
    "an upsert of 1,000 keys": (_TOTALS, _UPSERT.format("events")),
}
_CHAIN = [
    "CREATE STREAM cleaned AS SELECT ts, lower(url) AS url, amount FROM events WHERE amount >= 0",
    "CREATE STREAM narrow AS SELECT url, amount FROM cleaned",
    _TOTALS,
    f"CREATE CONTINUOUS TRANSFORM totals AS {_UPSERT.format('narrow')}",
]


def _check(session: Session, database: Database, passes: int) -> None:
    plain = f"SELECT {passes} * sum(amount) FROM ({events.query(0, session.events)}) e"
    require_equal("target", database.value("SELECT sum(amount) FROM target"), database.value(plain))


def _catch_up(session: Session, target: str, insert: str) -> float:
    create = f"CREATE CONTINUOUS TRANSFORM t WITH (paused) AS {insert}"
    with session.database(W1, [*_STREAM, target, create]) as database:
        session.load(database, session.input(W1), max(session.connections))
        start = time.perf_counter()
        database.execute("ALTER CONTINUOUS TRANSFORM t RESUME")
        sync(database)
        seconds = time.perf_counter() - start
        _check(session, database, 1)
    return seconds


def _one_copy(session: Session) -> tuple[float, float]:
    """The seconds from its start until the last table is complete, and the worker's peak."""
    files = session.input(W1)
    names = " ".join(file.name for file in files * _COPY_PASSES)
    with session.database(W1, [*_STREAM, *_CHAIN]) as database:
        with session.psql(database, files[0].parent) as (writer, _):
            start, peak = time.perf_counter(), 0.0
            send(writer, f"\\copy events FROM PROGRAM 'cat {names}' CSV",
                 "SELECT weir.sync() \\gset")
            while writer.poll() is None:
                peak = max(peak, worker_megabytes(database))
                time.sleep(_SAMPLE_SECONDS)
        seconds = time.perf_counter() - start
        _check(session, database, _COPY_PASSES)
    return seconds, peak


def measure(session: Session) -> Iterator[Figure]:
    for name, (target, insert) in _TARGETS.items():
        seconds = median(_catch_up(session, target, insert) for _ in range(session.repeat))
        yield Figure(f"Transform into {name}, catch-up", session.events / seconds, RATE)
    runs = [_one_copy(session) for _ in range(session.repeat)]
    count = _COPY_PASSES * session.events
    what = f"3 transforms, one COPY of {count:,}"
    yield Figure(what, count / median(seconds for seconds, _ in runs), RATE)
    yield Figure(f"{what}, worker's peak", max(peak for _, peak in runs), "{:.0f} MB private",
                 under=256)
