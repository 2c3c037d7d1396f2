"""How many groups are written: new ones in the order of their keys, and updates on their pages."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import Cluster, wait_until
from harness.database import Database

GROUPS = 5000


@pytest.fixture
def db(make_cluster: Callable[..., Cluster]) -> Database:
    """No other session has a snapshot, which would keep old versions on their pages."""
    database = Database.create(make_cluster({"autovacuum": "off"}), "test")
    database.execute("CREATE STREAM s (k int, name text)")
    return database


def send_shuffled(db: Database, salt: int) -> None:
    db.execute(f"INSERT INTO s SELECT k - 100, 'name ' || k FROM generate_series(1, {GROUPS}) k"
               f" ORDER BY hashint4extended(k, {salt})")
    db.sync()


def stop_worker(db: Database) -> None:
    """It loses its caches, and reports its statistics."""
    db.execute("SELECT pg_terminate_backend(pid, 10000) FROM weir.workers")


@pytest.mark.parametrize("key", ["k", "name"])
def test_updates_of_groups_stay_hot(db: Database, key: str) -> None:
    db.execute(f"CREATE CONTINUOUS VIEW v AS SELECT {key}, count(*) FROM s GROUP BY 1")
    sizes = "SELECT pg_relation_size('weir_data.v'), pg_indexes_size('weir_data.v')"
    send_shuffled(db, 0)
    first = db.rows(sizes)
    for step in range(1, 9):
        send_shuffled(db, step)
        if step % 4 == 0:
            stop_worker(db)
    assert db.rows("SELECT n_tup_ins, n_tup_upd, n_tup_hot_upd FROM pg_stat_all_tables"
                   " WHERE relid = 'weir_data.v'::regclass") == [(GROUPS, 8 * GROUPS, 8 * GROUPS)]
    assert db.rows(sizes) == first
    assert db.rows("SELECT count, count(*) FROM v GROUP BY 1") == [(9, GROUPS)]


@pytest.mark.parametrize("call, rest", [("weir.sync()", ()), ("weir.sync(), notes()", (0,))])
def test_only_a_lone_sync_gives_up_its_snapshot(db: Database, call: str, rest: tuple) -> None:
    db.execute("""CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s; CREATE TABLE notes ();
                  CREATE FUNCTION notes() RETURNS bigint STABLE RETURN (SELECT count(*) FROM notes)
                  """)
    db.sync()
    blocker, waiter = db.connect(autocommit=False), db.connect()
    blocker.execute("LOCK weir_data.v IN SHARE MODE")
    db.execute("INSERT INTO s VALUES (1)")
    state = ("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Extension'"
             f" AND pid = {waiter.info.backend_pid} AND (backend_xmin IS NULL) = {rest == ()}")
    with ThreadPoolExecutor() as pool:
        result = pool.submit(waiter.execute, f"SELECT {call}")
        try:
            wait_until(lambda: db.value(state) == 1, "the call to wait")
            db.execute("INSERT INTO notes DEFAULT VALUES")
        finally:
            blocker.rollback()
        assert result.result().fetchone()[1:] == rest
    assert db.value("TABLE v") == 1


def test_new_groups_are_written_in_the_order_of_their_keys(db: Database) -> None:
    db.execute("""
        CREATE CONTINUOUS VIEW numbers AS SELECT k AS key, count(*) FROM s GROUP BY 1;
        CREATE CONTINUOUS VIEW names AS SELECT name COLLATE "C" AS key, count(*) FROM s GROUP BY 1
        """)
    send_shuffled(db, 0)
    for view in ("numbers", "names"):
        assert db.value(f"""SELECT corr(by_key, by_place) FROM (
                              SELECT rank() OVER (ORDER BY key), rank() OVER (ORDER BY ctid)
                              FROM weir_data.{view}) r (by_key, by_place)""") > 0.999


SELECTS = [
    "SELECT k, name, count(*), sum(n) FROM {} GROUP BY CUBE (k, name)",
    "SELECT k, count(DISTINCT name), mode() WITHIN GROUP (ORDER BY n % 3) FROM {} GROUP BY 1",
    "SELECT n, count(*), max(k) FROM (SELECT k, count(*) AS n FROM {} GROUP BY 1) g GROUP BY 1",
    "SELECT DISTINCT ON (name) name, n FROM {} ORDER BY name, n DESC",
    "SELECT n, sum(n) OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING) FROM {}",
]


def test_results_do_not_depend_on_the_order_of_writing(db: Database) -> None:
    db.execute("CREATE TABLE plain (n int, k int, name text, ts timestamptz);"
               "CREATE STREAM live (n int, k int, name text, ts timestamptz)"
               " WITH (event_time = 'ts', lateness = '0')")
    for number, select in enumerate(SELECTS):
        db.execute(f"CREATE CONTINUOUS VIEW v{number} AS {select.format('live')}")
    for step in range(4):
        # Each step has hundreds of new keys, and of old ones.
        for target in ("plain", "live"):
            db.execute(f"""
                INSERT INTO {target}
                SELECT n, nullif(hashint4(n) % {400 * (step + 1)}, 0),
                       'name ' || nullif(hashint4(-n) % {500 * (step + 1)}, 0), to_timestamp(n)
                FROM generate_series({1500 * step}, {1500 * step + 1499}) n""")
        db.sync()
        if step == 1:
            stop_worker(db)
    db.execute("SELECT weir.advance('live', to_timestamp(1e6))")
    db.sync()
    for number, select in enumerate(SELECTS):
        view, plain = f"TABLE v{number}", f"({select.format('plain')})"
        assert db.rows(f"({view} EXCEPT ALL {plain}) UNION ALL ({plain} EXCEPT ALL {view})") == []
