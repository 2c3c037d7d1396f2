"""What the tests of connectors share: waiting for a stream, and faults in mid-flow."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import psycopg
import pytest

from fail_points import FAIL_AT
from harness import account
from harness.cluster import wait_until
from harness.database import Database

# For strike(). The last three need events to be flowing.
FAULTS = ["terminate worker", "kill worker", "kill server", "connector_carried error",
          "connector_carried crash", "connector_committed exit"]


def shown(db: Database, column: str, stream: str = "s"):
    """A column of weir.streams."""
    return db.value(f"SELECT {column} FROM weir.streams WHERE name = %s::regclass", [stream])


def wait_for(db: Database, condition: str, stream: str = "s") -> None:
    """Until a condition holds of the stream's row in weir.streams."""
    try:
        wait_until(lambda: shown(db, condition.replace("%", "%%"), stream), condition, 30)
    except Exception:
        print(shown(db, "streams::text", stream), letters(db))
        raise


def wait_for_events(db: Database, count: int, stream: str = "s") -> None:
    wait_for(db, f"events >= {count}", stream)


def wait_for_error(db: Database, words: str, stream: str = "s", state: str = "down") -> None:
    wait_for(db, f"state = '{state}' AND strpos(last_error, $${words}$$) > 0", stream)


def letters(db: Database) -> list[tuple]:
    """The reason, message and event of each of the connectors' dead letters."""
    return db.rows("SELECT reason, message, event FROM weir.dead_letters WHERE query IS NULL"
                   " ORDER BY recorded_at")


@contextlib.contextmanager
def paused(db: Database) -> Iterator[None]:
    db.execute("ALTER STREAM s PAUSE")
    yield
    db.execute("ALTER STREAM s RESUME")


def connector_workers(db: Database) -> list[int]:
    return [pid for (pid,) in db.rows("SELECT pid FROM pg_stat_activity WHERE backend_type ="
                                      " 'pg_weir connector' AND datname = current_database()")]


def strike(db: Database, fault: str, once_armed: Callable[[], object] = lambda: None) -> None:
    """Deals one of FAULTS to a database that has its own cluster, and waits for the server."""
    cluster = db.cluster
    wait_until(lambda: connector_workers(db), "a worker for connectors")
    worker = connector_workers(db)[0]
    if fault == "terminate worker":
        db.execute("SELECT pg_terminate_backend(%s, 30000)", [worker])
    elif fault == "kill worker":
        cluster.kill_process(worker)
    elif fault == "kill server":
        cluster.kill()
        cluster.start()
    else:
        point, action = fault.split()
        start = len(cluster.log())
        db.execute(FAIL_AT)
        try:
            db.execute("SELECT fail_at(%s, %s, 0)", [point, action])
            once_armed()
        except psycopg.OperationalError:
            assert action == "crash"
        report = re.compile(rf"fail point {point}: {action} in process (\d+)")
        wait_until(lambda: report.search(cluster.log(), start), fault)
        if action == "crash":
            cluster.expect_kill(int(report.findall(cluster.log(), start)[0]))
            wait_until(lambda: "ready to accept" in cluster.log()[start:], "the server to recover")
    db.disconnect()


def strike_in_mid_flow(db: Database, write: Callable[[], None], stop: threading.Event) -> None:
    """Deals each of FAULTS while a thread runs `write`, which must return once `stop` is set."""
    writer = threading.Thread(target=write)
    writer.start()
    try:
        for fault in FAULTS:
            wait_for_events(db, shown(db, "events") + 1)
            strike(db, fault)
    finally:
        stop.set()
        writer.join()


@pytest.fixture
def folder() -> Iterator[Path]:
    """One that the server can read."""
    with account.temporary_folder() as path:
        yield path


def serve_files(db: Database, folder: Path) -> None:
    db.execute("CREATE SERVER files FOREIGN DATA WRAPPER weir"
               f" OPTIONS (connector 'file', directory '{folder}')")
