"""Windows that time moves without an event, and the time that each event meets."""

import random
import time
from collections.abc import Callable

import pytest

import stream_load
from harness.cluster import Cluster, process_status, wait_until
from harness.database import Database

CLOSED = """CREATE CONTINUOUS VIEW {} WITH (emit = 'final'{}) AS
            SELECT window_start, count(*) FROM tumble(s, '1 second') GROUP BY 1"""


def becomes(db: Database, query: str, expected: object) -> None:
    """Without weir.sync(), which would wake the worker."""
    wait_until(lambda: db.value(query) == expected, f"{query} to give {expected}", timeout=20)


def create_alive(db: Database, size: str, options: str = "") -> None:
    db.execute("CREATE STREAM s (n int)")
    db.execute(f"CREATE CONTINUOUS VIEW alive {options} AS"
               f" SELECT count(*) FROM sliding(s, '{size}')")
    db.execute("INSERT INTO s VALUES (1)")
    db.sync()
    assert db.value("TABLE alive") == 1


def test_on_arrival_time_windows_empty_and_close_by_themselves(db: Database) -> None:
    create_alive(db, "2 seconds")
    db.execute(CLOSED.format("closed", ""))
    becomes(db, "SELECT sum(count) FROM closed", 1)
    becomes(db, "TABLE alive", 0)


def test_a_timer_outlasts_a_restart(own_db: Database) -> None:
    create_alive(own_db, "3 seconds")
    own_db.cluster.restart()
    own_db.disconnect()
    becomes(own_db, "TABLE alive", 0)


def test_a_paused_view_keeps_its_rows(db: Database) -> None:
    create_alive(db, "2 seconds")
    db.execute("ALTER CONTINUOUS VIEW alive PAUSE")
    db.execute("SELECT pg_sleep(2.1), weir.sync()")
    assert db.value("TABLE alive") == 1
    db.execute("ALTER CONTINUOUS VIEW alive RESUME")
    becomes(db, "TABLE alive", 0)


def test_every_holds_a_timer_back_until_sync(db: Database) -> None:
    create_alive(db, "2 seconds", "WITH (every = '1 hour')")
    db.execute("SELECT pg_sleep(2.1)")
    assert db.value("TABLE alive") == 1
    db.sync()
    assert db.value("TABLE alive") == 0


def test_a_punctuation_wakes_the_worker(db: Database) -> None:
    create_alive(db, "1 hour")
    db.execute("SELECT weir.advance('s', now() + '1 hour')")
    becomes(db, "TABLE alive", 0)


def test_idle_timeout_closes_the_last_window(db: Database) -> None:
    db.execute("CREATE STREAM s (ts timestamptz)"
               " WITH (event_time = 'ts', lateness = '200 ms', idle_timeout = '200 ms')")
    db.execute(CLOSED.format("closed", ""))
    began = time.monotonic()
    db.execute("INSERT INTO s VALUES ('2020-01-01 00:00:00.5')")
    becomes(db, "SELECT sum(count) FROM closed", 1)
    assert time.monotonic() - began >= 0.9
    db.execute("INSERT INTO s VALUES ('2020-01-01 00:00:00.6')")
    becomes(db, "SELECT count(*) FROM weir.dead_letters WHERE reason = 'late'", 1)


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp"])
def test_a_fast_producer_closes_a_window_only_as_the_wall_clock_does(db: Database,
                                                                     kind: str) -> None:
    db.execute("SET TimeZone = 'Asia/Kolkata'")
    db.execute(f"CREATE STREAM s (ts {kind}) WITH (event_time = 'ts', lateness = '0')")
    db.execute(CLOSED.format("closed", ""))
    db.execute("INSERT INTO s VALUES (now() + '1 s'), (now() + '50 s'), (now() + '1 s')")
    becomes(db, "SELECT sum(count) FROM closed", 2)
    assert db.value("SELECT window_start + '1 s' <= now() FROM closed")


def test_a_worker_with_distant_alarms_sleeps(make_cluster: Callable[..., Cluster]) -> None:
    cluster = make_cluster({"autovacuum": "off", "wal_level": "minimal", "max_wal_senders": 0})
    db = Database.create(cluster, "idle")
    create_alive(db, "1 hour")
    db.execute("CREATE STREAM t (ts timestamptz) WITH (event_time = 'ts', idle_timeout = '1 ms')")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM sliding(t, '1 hour')")
    db.execute("INSERT INTO t VALUES (now())")
    db.sync()
    worker = stream_load.worker(db)
    assert worker is not None

    def sleeps_for_two_seconds() -> bool:
        before = db.wal_position(), process_status(worker)["voluntary_ctxt_switches"]
        time.sleep(2)
        return before == (db.wal_position(), process_status(worker)["voluntary_ctxt_switches"])

    wait_until(sleeps_for_two_seconds, "the worker and the WAL to stand still", timeout=30)
    db.disconnect()


@pytest.mark.parametrize("seed", range(3))
def test_lateness_is_decided_event_by_event(db: Database, seed: int) -> None:
    """For a view that keeps up, for one that starts later, and for one that reads it all again."""
    db.execute("CREATE STREAM s (n int, ts timestamptz) WITH (event_time = 'ts')")
    db.execute(CLOSED.format("live", ""))
    dice = random.Random(seed)
    clock = watermark = written = newest = 0
    lateness, middle, late = 5, 0, []
    db.execute("BEGIN")
    for number in range(150):
        if number in (50, 100):
            db.execute("COMMIT")
            if number == 50:
                db.execute(CLOSED.format("later", ", start = 'latest'"))
                middle = written
            else:
                lateness = dice.choice([2, 9])
                db.execute(f"ALTER STREAM s SET (lateness = '{lateness} s')")
                watermark = max(watermark, clock - lateness)
            db.execute("BEGIN")
        if dice.random() < 0.4:
            db.execute("COMMIT; BEGIN")
        if dice.random() < 0.2:
            punctuation = 100 + newest + dice.randrange(-6, 3)
            db.execute("SELECT weir.advance('s', to_timestamp(%s))", [punctuation])
            clock, watermark = max(clock, punctuation), max(watermark, punctuation)
            continue
        size = dice.choices([1, 5, 5000], [20, 20, 1])[0]
        times = []
        for n in range(written, written + size):
            newest += dice.random() < max(0.01, 1 / size)
            times.append(100 + newest - (dice.randrange(12) if dice.random() < 50 / size else 0))
            if dice.random() < 0.02:
                times[-1] = 2**40
                continue
            clock = max(clock, times[-1])
            watermark = max(watermark, clock - lateness)
            if times[-1] + 1 <= watermark:
                late.append(n)
        db.execute("INSERT INTO s SELECT %s::int + n - 1, to_timestamp(t)"
                   " FROM unnest(%s::bigint[]) WITH ORDINALITY u (t, n)", [written, times])
        written += size
    db.execute("COMMIT")
    db.execute(CLOSED.format("again", ""))
    db.sync()
    for view, first in (("live", 0), ("later", middle), ("again", 0)):
        assert db.value("SELECT array_agg((event ->> 'n')::int ORDER BY (event ->> 'n')::int)"
                        " FROM weir.dead_letters WHERE query = %s::regclass",
                        [view]) == [n for n in late if n >= first], view
    stream_load.assert_same(db, "TABLE live", "TABLE again")


def test_a_sliding_window_levels_off_on_disk(make_cluster: Callable[..., Cluster]) -> None:
    db = Database.create(make_cluster({"autovacuum": "off"}), "test")
    db.execute("CREATE STREAM s (ts timestamptz, k int) WITH (event_time = 'ts')")
    db.execute("CREATE CONTINUOUS VIEW v AS"
               " SELECT k, count(*), max(ts) FROM sliding(s, '2000 seconds') GROUP BY k")
    sizes = []
    for first in range(0, 200_000, 2000):
        db.execute("INSERT INTO s SELECT to_timestamp(n), n / 2"
                   " FROM generate_series(%s::int, %s::int) n", [first, first + 1999])
        db.sync()
        sizes.append(db.value("SELECT state_bytes FROM weir.queries"))
    assert db.value("SELECT sum(count) FROM v") == 2000
    assert sizes[-1] < 1.5 * sizes[49], sizes
    db.disconnect()
