"""Whatever dies in mid-load, no event is lost and none is counted twice."""

import contextlib
import os
import random
import signal
import threading
from collections.abc import Iterator

import psycopg
import pytest

import stream_load
from harness.cluster import wait_until
from harness.database import Database

_FAR_BEHIND = "SELECT max(lag_events) > 3000 FROM weir.queries"


@contextlib.contextmanager
def writers(db: Database, acknowledged: list[int]) -> Iterator[None]:
    """Sessions that write until the block ends or the server dies, and note what they commit."""
    done = threading.Event()

    def run(seed: int) -> None:
        chance = random.Random(seed)
        with contextlib.suppress(psycopg.OperationalError), db.cluster.connect(db.name) as session:
            while not done.is_set():
                if session.execute(_FAR_BEHIND).fetchone() == (True,):
                    done.wait(0.02)
                    continue
                events = chance.choices([1, 30, 4500], [30, 10, 1])[0]
                session.execute(stream_load.write(events))
                acknowledged.append(events)

    threads = [threading.Thread(target=run, args=[len(acknowledged) + i]) for i in range(3)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def await_progress(db: Database) -> None:
    read = "SELECT events_in FROM weir.queries WHERE name = 'grouped'::regclass"
    before = db.value(read)
    wait_until(lambda: db.value(read) > before + 500, "the views to read on")


@pytest.mark.parametrize("blow", ["kill_worker", "terminate_worker", "immediate_shutdown"])
def test_nothing_is_lost_or_repeated(own_db: Database, blow: str) -> None:
    db = own_db
    stream_load.create(db)
    acknowledged: list[int] = []
    for _ in range(3):
        with writers(db, acknowledged):
            await_progress(db)
            worker = stream_load.worker(db)
            assert worker is not None
            if blow == "kill_worker":
                db.cluster.kill_process(worker)
            elif blow == "immediate_shutdown":
                db.cluster.restart("immediate")
            else:
                os.kill(worker, signal.SIGTERM)
                wait_until(lambda: stream_load.worker(db) not in (None, worker), "a new worker")
        db.disconnect()
    # Nobody has to write or call weir.sync() for the work to go on.
    wait_until(lambda: db.value("SELECT max(lag_events) FROM weir.queries") == 0, "the catch-up")
    stream_load.check(db)
    assert db.value("SELECT count(*) FROM s") >= sum(acknowledged)
