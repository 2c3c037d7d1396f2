"""The worker vacuums what its steps leave dead, without waiting for anybody."""

from collections.abc import Callable

import pytest

from harness.cluster import Cluster
from harness.database import Database

GROUPS = 3000


@pytest.fixture
def db(make_cluster: Callable[..., Cluster]) -> Database:
    database = Database.create(make_cluster({"autovacuum": "off"}), "test")
    database.execute("CREATE STREAM s (k int, pad text)")
    database.execute("CREATE CONTINUOUS VIEW v AS SELECT k, count(*), max(pad) FROM s GROUP BY k")
    return database


def touch_all(db: Database, times: int) -> None:
    for _ in range(times):
        db.execute(f"INSERT INTO s SELECT generate_series(1, {GROUPS})")
        db.sync("20 s")


def size(db: Database) -> int:
    return int(db.value("SELECT state_bytes FROM weir.queries"))


def vacuums(db: Database) -> int:
    """Stopping the worker makes it report."""
    db.execute("SELECT pg_terminate_backend(pid, 10000) FROM weir.workers")
    return int(db.value("SELECT pg_stat_get_vacuum_count('weir_data.v'::regclass)"))


def test_rows_that_move_do_not_bloat_the_table(db: Database) -> None:
    db.execute("CREATE INDEX ON v (count)")
    touch_all(db, 10)
    early = size(db)
    touch_all(db, 60)
    assert size(db) < 1.5 * early
    assert db.rows("SELECT count, count(*) FROM v GROUP BY 1") == [(70, GROUPS)]


def test_replaced_values_do_not_bloat_the_toast_table(db: Database) -> None:
    db.execute("""CREATE TABLE noise AS
                  SELECT string_agg(md5(n::text), '') FROM generate_series(1, 10000) n""")
    sizes = []
    for number in range(100, 160):
        db.execute(f"INSERT INTO s SELECT k, '{number}' || string_agg"
                   " FROM noise, generate_series(1, 3) k")
        db.sync()
        sizes.append(size(db))
    assert sizes[-1] < 1.5 * sizes[10]


def test_rows_that_stay_on_their_page_need_no_vacuum(db: Database) -> None:
    touch_all(db, 10)
    assert vacuums(db) == 0


def test_a_cursor_delays_the_vacuum_but_not_the_view(db: Database) -> None:
    db.execute("CREATE INDEX ON v (count)")
    touch_all(db, 1)
    # The vacuum falls due behind one snapshot, and then meets a page that an index-only scan pins.
    older, reader = db.connect(autocommit=False), db.connect(autocommit=False)
    older.execute("DECLARE c CURSOR FOR SELECT * FROM pg_class")
    touch_all(db, 2)
    reader.execute("SET enable_seqscan = off; SET enable_sort = off;"
                   "DECLARE c CURSOR FOR SELECT count FROM weir_data.v ORDER BY 1; FETCH c")
    older.rollback()
    touch_all(db, 5)
    assert vacuums(db) == 0
    reader.rollback()
    touch_all(db, 2)
    assert vacuums(db) > 0


def test_an_old_snapshot_makes_steps_no_dearer(db):
    """It keeps what has expired in the index of deadlines, and all versions of a tree's root."""
    db.execute("""
        CREATE STREAM ticks (n int, ts timestamptz) WITH (event_time = 'ts', lateness = '0');
        CREATE CONTINUOUS VIEW brief WITH (ttl = '5 s', ttl_column = 'ts') AS
          SELECT ts, count(*) FROM ticks GROUP BY ts;
        CREATE CONTINUOUS VIEW lines WITH (ttl = '5 s', ttl_column = 'ts') AS TABLE ticks;
        CREATE CONTINUOUS VIEW best WITH (ttl = '5 s', ttl_column = 'ts') AS
          TABLE ticks ORDER BY n DESC LIMIT 100;
        CREATE CONTINUOUS VIEW peak AS SELECT max(n) FROM sliding(ticks, '300 s')""")
    db.connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()")
    for step in range(60):
        db.execute("INSERT INTO ticks SELECT n, to_timestamp(n)"
                   f" FROM generate_series({step * 100}, {step * 100 + 99}) n")
        db.sync()
    assert db.rows("SELECT count(*), (TABLE peak) FROM brief") == [(6, 5999)]
    # This row comes to the result with a time before that of all the others.
    db.execute("INSERT INTO ticks VALUES (6000, to_timestamp(1))")
    db.sync()
    assert db.rows("SELECT count(*), max(n) FROM best") == [(6, 5999)]
    assert db.value("SELECT count(*) FROM lines") == 6
    db.execute("SELECT pg_terminate_backend(pid, 10000) FROM weir.workers"
               " WHERE database = current_database()")  # which reports its statistics
    read = dict(db.rows("SELECT indexrelname, idx_tup_read FROM pg_stat_all_indexes"))
    assert 0 < read["brief$due0"] < 1000 and read["peak$nodes$key"] < 60, read
    # Each row is passed twice as it goes, and two or three times more for the early one. A pass in
    # every step would come to thirty times.
    assert 0 < read["best$due0"] < 6 * 6000 and read["lines$queues$key"] < 1000, read
