"""Retention, back-pressure, and what an idle server does."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness.cluster import Cluster, wait_until
from harness.database import Database

MEGABYTE = 1 << 20


def write(db: Database, first: int, count: int) -> None:
    """About 40 bytes an event."""
    db.execute("INSERT INTO s SELECT n, md5(n::text) FROM generate_series(%s::int, %s::int) n",
               [first, first + count - 1])


def log_bytes(db: Database) -> int:
    return int(db.value("""
        SELECT sum(pg_table_size(oid)) FROM pg_class
        WHERE relnamespace = 'weir_data'::regnamespace AND relname ~ '^s[$]log[0-9]$'"""))


def retained(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM s"))


def test_old_events_go_with_no_further_write(db: Database) -> None:
    db.execute("CREATE STREAM s (n int, pad text) WITH (retention = '1 hour')")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    empty = log_bytes(db)
    write(db, 1, 10_000)
    db.sync()
    assert retained(db) == 10_000

    db.execute("ALTER STREAM s SET (retention = '1 second')")
    wait_until(lambda: retained(db) == 0, "the events to expire")
    wait_until(lambda: log_bytes(db) == empty, "the disk to be given back")
    assert db.value("TABLE v") == 10_000

    notices: list[str] = []
    db.session.add_notice_handler(lambda notice: notices.append(notice.message_primary or ""))
    db.execute("CREATE CONTINUOUS VIEW later AS SELECT count(*) FROM s")
    assert len(notices) == 1 and '"s"' in notices[0]
    write(db, 1, 5)
    db.sync()
    assert db.rows("SELECT (TABLE v), (TABLE later)") == [(10_005, 5)]


def test_size_keeps_the_newest_and_the_disk_flat(db: Database) -> None:
    db.execute("CREATE STREAM s (n int, pad text) WITH (retention_size = '1MB')")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    written = 0
    for _ in range(4):
        for _ in range(20):
            write(db, written + 1, 2000)
            written += 2000
            db.sync()
        wait_until(lambda: log_bytes(db) < 2.5 * MEGABYTE, "the disk to be given back")
        ((count, first, last),) = db.rows("SELECT count(*), min(n), max(n) FROM s")
        assert (first, last) == (written - count + 1, written)
        assert 0.8 * MEGABYTE < db.value("SELECT bytes FROM weir.streams") <= MEGABYTE
    assert db.value("TABLE v") == written


@pytest.mark.parametrize("limit", ["retention = '1 ms'", "retention_size = '1kB'"])
def test_unread_events_stay(db: Database, limit: str) -> None:
    db.execute(f"CREATE STREAM s (n int, pad text) WITH ({limit})")
    db.execute("CREATE CONTINUOUS VIEW sleeper AS SELECT count(*) FROM s")
    db.execute("ALTER CONTINUOUS VIEW sleeper PAUSE")
    logged = len(db.cluster.log())
    write(db, 1, 5000)
    warning = "stream public.s keeps events past its retention, because public.sleeper has not read"
    wait_until(lambda: warning in db.cluster.log()[logged:], "the warning")
    assert retained(db) == 5000

    db.execute("ALTER CONTINUOUS VIEW sleeper RESUME")
    wait_until(lambda: retained(db) == 0, "the events to go")
    assert db.value("TABLE sleeper") == 5000


def test_an_open_transaction_keeps_its_spilled_events(db: Database) -> None:
    db.execute("CREATE STREAM s (n int, pad text) WITH (retention_size = '100kB')")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    slow = db.connect(autocommit=False)
    slow.execute("INSERT INTO s SELECT generate_series(1, 5000)")
    for _ in range(10):
        write(db, 1, 2000)
        db.sync()
    slow.commit()
    db.sync()
    assert db.value("TABLE v") == 25_000


def test_backlog_makes_writers_wait_and_then_fail(db: Database) -> None:
    db.execute("CREATE STREAM s (n int, pad text) WITH (max_backlog = 10)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    db.execute("ALTER CONTINUOUS VIEW v PAUSE; SET weir.backlog_timeout = '50ms'")
    write(db, 1, 9)
    write(db, 10, 1)
    with pytest.raises(psycopg.errors.ConfigurationLimitExceeded, match="max_backlog") as error:
        write(db, 11, 1)
    assert error.value.diag.message_detail == "Query public.v is 10 events behind."

    patient = db.connect()
    patient.execute("SET weir.backlog_timeout = '1min'")
    waits = f"SELECT wait_event_type FROM pg_stat_activity WHERE pid = {patient.info.backend_pid}"
    with ThreadPoolExecutor() as pool:
        insert = pool.submit(patient.execute, "INSERT INTO s VALUES (11)")
        wait_until(lambda: db.value(waits) == "Extension", "the writer to wait")
        db.execute("ALTER CONTINUOUS VIEW v RESUME")
        insert.result()
    db.sync()
    assert db.value("TABLE v") == 11


def test_truncate_does_not_wait_for_its_own_lock(db: Database) -> None:
    db.execute("CREATE STREAM s (n int, pad text); CREATE STREAM other (n int)")
    db.sync()
    # A new owner locks the other stream's log, without which no event can be given its place.
    owner = db.connect(autocommit=False)
    owner.execute("SET statement_timeout = '20s'; ALTER STREAM other OWNER TO pg_monitor")
    db.execute("BEGIN; INSERT INTO s VALUES (1); PREPARE TRANSACTION 'own_lock'")
    db.execute("COMMIT PREPARED 'own_lock'")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="lock"):
        owner.execute("TRUNCATE s")
    owner.rollback()
    db.execute("TRUNCATE s")
    assert retained(db) == 0


def test_an_idle_server_writes_no_wal(make_cluster: Callable[..., Cluster]) -> None:
    # These settings silence the server's own periodic records.
    cluster = make_cluster({"autovacuum": "off", "wal_level": "minimal", "max_wal_senders": 0})
    db = Database.create(cluster, "idle")
    db.execute("CREATE STREAM s (n int, pad text)")
    db.execute("CREATE CONTINUOUS VIEW v WITH (every = '100 ms') AS SELECT count(*) FROM s")
    write(db, 1, 100)
    db.sync()
    position, since = db.wal_position(), time.monotonic()

    def has_been_quiet() -> bool:
        nonlocal position, since
        if (now := db.wal_position()) != position:
            position, since = now, time.monotonic()
        return time.monotonic() - since > 2.5  # longer than any of the worker's short timers

    wait_until(has_been_quiet, "the WAL to stand still", timeout=20)
    db.disconnect()


def test_a_writer_that_checks_the_backlog_keeps_no_segment_locked(db: Database) -> None:
    db.execute("CREATE STREAM s (n int) WITH (max_backlog = 10)")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    writer = db.connect(autocommit=False)
    writer.execute("INSERT INTO s VALUES (1)")
    assert db.rows("SELECT relation::regclass::text FROM pg_locks WHERE pid = %s"
                   " AND relation::regclass::text ~ 'log'", [writer.info.backend_pid]) == []
