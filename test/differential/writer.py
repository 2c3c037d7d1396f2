"""Writes events in random transactions, to the streams and alike to the table `written`."""

import contextlib
from collections.abc import Iterator
from random import Random

from differential.schema import OF_OTHERS
from differential.timeline import Timeline
from harness.database import Database


def write_events(db: Database, random: Random, ids: range, timeline: Timeline | None) -> None:
    """Some of the events and punctuations are rolled back."""
    for transaction in _split(random, ids, 5):
        db.execute("BEGIN")
        savepoints = 0
        for statement in _split(random, transaction, 4):
            if random.random() < 0.4:
                db.execute("SAVEPOINT s")
                savepoints += 1
            if timeline:
                timeline.punctuate(db, statement.start)
            _write(db, random, statement)
            if savepoints > 0 and random.random() < 0.5:
                db.execute(random.choice(["RELEASE s", "RELEASE s", "ROLLBACK TO s; RELEASE s"]))
                savepoints -= 1
        db.execute("ROLLBACK" if random.random() < 0.1 else "COMMIT")
        if random.random() < 0.3:
            db.sync()
        if timeline:
            timeline.punctuate(db, transaction.stop)


@contextlib.contextmanager
def paused(db: Database, views: list[str]) -> Iterator[None]:
    for name in views:
        db.execute(f"ALTER CONTINUOUS VIEW live.{name} PAUSE")
    yield
    for name in views:
        db.execute(f"ALTER CONTINUOUS VIEW live.{name} RESUME")


def restart_workers(db: Database) -> None:
    db.execute("SELECT pg_terminate_backend(pid) FROM weir.workers"
               " WHERE database = current_database()")


def _split(random: Random, ids: range, most_parts: int) -> list[range]:
    cuts = sorted({0, len(ids), *(random.randint(0, len(ids))
                                  for _ in range(random.randrange(most_parts)))})
    return [ids[start:end] for start, end in zip(cuts, cuts[1:])]


def _write(db: Database, random: Random, ids: range) -> None:
    rows = f"SELECT * FROM script WHERE id >= {ids.start} AND id < {ids.stop} ORDER BY id"
    db.execute(f"INSERT INTO written {rows}")
    db.execute(f"INSERT INTO live.others SELECT * FROM ({rows}) e WHERE {OF_OTHERS}")
    way = random.choice(["select", "rows", "text", "binary"])
    if way == "select":
        db.execute(f"INSERT INTO live.events {rows}")
    elif way == "rows":
        db.execute(f"DO $$ DECLARE event script; BEGIN FOR event IN {rows} LOOP"
                   " INSERT INTO live.events VALUES (event.*); END LOOP; END $$")
    else:
        with db.session.cursor().copy(f"COPY ({rows}) TO STDOUT (FORMAT {way})") as source:
            data = b"".join(bytes(block) for block in source)
        with db.session.cursor().copy(f"COPY live.events FROM STDIN (FORMAT {way})") as target:
            target.write(data)
