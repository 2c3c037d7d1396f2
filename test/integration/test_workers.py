"""Independent queries that are behind run on different workers."""

import psycopg
import pytest

from harness.cluster import wait_until
from harness.database import Database

TOTALS = "SELECT sum(events), sum(total) FROM {}"


def define(view, source="s"):
    return (f"CREATE OR REPLACE CONTINUOUS VIEW {view} AS SELECT pg_backend_pid() AS pid,"
            f" count(*) AS events, sum(slow(n)) AS total FROM {source} GROUP BY 1")


def start(db, views=("a", "b")):
    """Each event takes each view 10 ms, and a negative one as long as `released` is empty."""
    db.execute("""
        CREATE TABLE released ();
        CREATE FUNCTION slow(n int) RETURNS int LANGUAGE plpgsql AS $$BEGIN
          PERFORM pg_sleep(0.01);
          WHILE n < 0 AND NOT EXISTS (TABLE public.released) LOOP PERFORM pg_sleep(0.01); END LOOP;
          RETURN 1000 / n * 0 + n;
        END$$;
        CREATE STREAM s (n int, ts timestamptz DEFAULT now()); CREATE TABLE copy (n int)""")
    for view in views:
        db.execute(define(view))
    write(db, 1, 10)
    db.sync()
    return db


def write(db, transactions, events=20):
    for _ in range(transactions):
        db.execute(f"INSERT INTO s SELECT generate_series(1, {events});"
                   f"INSERT INTO copy SELECT generate_series(1, {events})")


def extra_workers(db):
    return [pid for (pid,) in db.rows(
        "SELECT pid FROM weir.workers JOIN pg_stat_activity USING (pid)"
        " WHERE datname = current_database() AND backend_type = 'pg_weir extra worker'")]


def lend(db):
    """Returns the extra worker, once it has committed a step of the view that is returned too."""
    write(db, 8)
    found = []

    def has_stepped():
        found[:] = [(pid, view) for pid in extra_workers(db) for view in "ab"
                    if db.rows(f"SELECT FROM {view} WHERE pid = {pid}")]
        return found
    wait_until(has_stepped, "a step on an extra worker")
    return found[0]


def check(db, views="ab"):
    db.sync()
    for view in views:
        assert db.rows(TOTALS.format(view)) == db.rows("SELECT count(*), sum(n) FROM copy")


def test_two_views_share_two_workers_until_there_is_little_to_do(db):
    pid, view = lend(start(db))
    check(db)
    assert not db.rows(f"SELECT FROM {'ab'.replace(view, '')} WHERE pid = {pid}")
    wait_until(lambda: not extra_workers(db), "the extra worker to leave")
    write(db, 1, 1)
    check(db)


@pytest.mark.parametrize("victim", ["pg_weir worker", "pg_weir extra worker"])
def test_terminating_either_loses_and_doubles_nothing(db, victim):
    start(db)
    for _ in range(2):
        lend(db)
        db.execute("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
                   " WHERE datname = current_database() AND backend_type = %s", [victim])
        check(db)


def test_a_crash_loses_and_doubles_nothing(own_db):
    pid, _ = lend(start(own_db))
    own_db.cluster.kill_process(pid)
    own_db.disconnect()
    check(own_db)


@pytest.mark.parametrize("command", [
    "ALTER CONTINUOUS VIEW {0} PAUSE; ALTER CONTINUOUS VIEW {0} RESUME",
    "DROP CONTINUOUS VIEW {0}; " + define("{0}"), "VACUUM FULL weir_data.{0}"])
def test_commands_work_on_a_lent_view(db, command):
    _, view = lend(start(db))
    db.execute(command.format(view))
    check(db)


def test_a_lent_view_has_its_dead_letters_and_failures(db):
    lend(start(db))
    db.execute("INSERT INTO s VALUES (0)")
    check(db)
    assert db.value("SELECT count(*) FROM weir.dead_letters") == 2
    lend(db)
    db.execute("ALTER TABLE released RENAME TO hidden")
    write(db, 1)
    with pytest.raises(psycopg.errors.UndefinedTable):
        db.sync()
    db.execute("ALTER TABLE hidden RENAME TO released")
    check(db)


def test_a_failure_on_an_extra_worker_counts_only_if_it_comes_again_at_home(db):
    start(db).execute("""
        CREATE OR REPLACE FUNCTION slow(n int) RETURNS int LANGUAGE plpgsql AS $$BEGIN
          PERFORM pg_sleep(0.01);
          IF (SELECT backend_type FROM pg_stat_get_activity(pg_backend_pid())) ~ 'extra' THEN
            RAISE LOG 'a lent view is about to fail';
            RAISE disk_full;
          END IF;
          RETURN n;
        END$$""")
    logged = len(db.cluster.log())
    write(db, 8)
    wait_until(lambda: "LOG:  a lent view" in db.cluster.log()[logged:], "the error")
    check(db)
    assert "has failed" not in db.cluster.log()[logged:]


def test_the_dead_letters_of_a_lent_view_expire(make_cluster):
    db = start(Database.create(make_cluster({"weir.dead_letter_retention": 1}), "test"), ["a"])
    db.execute("CREATE CONTINUOUS VIEW b AS SELECT 0 AS pid, count(*) FROM s")
    db.sync()
    lend(db)
    db.execute("INSERT INTO s VALUES (0)")
    letters = "SELECT count(*) FROM weir.dead_letters"
    wait_until(lambda: db.value(letters) == 1, "the letter")
    wait_until(lambda: db.value(letters) == 0, "it to expire", timeout=20)


def test_a_view_that_comes_back_to_be_paused_is_not_lent_again(db):
    start(db, ["a"]).execute("""
        ALTER CONTINUOUS VIEW a SET (on_error = 'pause'); CREATE STREAM other (n int);
        CREATE FUNCTION late(n bigint) RETURNS bigint LANGUAGE plpgsql IMMUTABLE
          AS 'BEGIN PERFORM pg_sleep(0.1); RETURN n; END';
        CREATE CONTINUOUS VIEW light AS SELECT late(count(*)) FROM other""")
    db.sync()
    db.execute("INSERT INTO other VALUES (1); INSERT INTO s SELECT generate_series(0, 999)")

    def is_paused():
        db.execute("INSERT INTO other VALUES (1)")  # so that there is other work in each round
        return db.value("SELECT state FROM weir.queries WHERE name = 'a'::regclass") == "paused"
    wait_until(is_paused, "the view to be paused", timeout=30)


def test_a_stuck_view_on_an_extra_worker_holds_up_no_other(db):
    start(db, ["a"]).execute("CREATE CONTINUOUS VIEW b AS SELECT 0 AS pid, count(*) FROM s")
    db.sync()
    lend(db)
    db.execute("INSERT INTO s VALUES (-1)")
    wait_until(lambda: db.rows("SELECT FROM weir.workers WHERE query = 'a'::regclass"), "its turn")
    write(db, 1)
    wait_until(lambda: db.value("SELECT count FROM b") == 191, "the other view")
    db.execute("DROP CONTINUOUS VIEW a")
    db.sync()


def test_a_new_view_reads_old_events_without_holding_up_the_others(db):
    start(db, []).execute("CREATE CONTINUOUS VIEW b AS SELECT count(*) FROM s")
    write(db, 8, 5000)
    db.execute("INSERT INTO s VALUES (-1)")
    db.execute("CREATE CONTINUOUS VIEW a AS SELECT count(slow(n)) FROM s WHERE n % 5000 < 5")
    wait_until(lambda: extra_workers(db), "an extra worker")
    write(db, 1)
    wait_until(lambda: db.value("TABLE b") == 40031, "the other view")
    db.execute("INSERT INTO released DEFAULT VALUES")
    db.sync()
    assert db.value("TABLE a") == 49


def test_windows_close_on_time_on_an_extra_worker(db):
    start(db, []).execute("""CREATE CONTINUOUS VIEW b AS SELECT 0 AS pid, count(*) FROM s;
        CREATE CONTINUOUS VIEW a WITH (emit = 'final') AS
        SELECT pg_backend_pid() AS pid, count(*) AS events, sum(slow(n)) AS total
        FROM tumble(s, '0.3 s') GROUP BY 1, window_start""")
    db.sync()
    lend(db)
    wait_until(lambda: db.value("SELECT sum(events) FROM a") == 170, "the last window", timeout=30)


def test_a_view_that_another_looks_up_stays_with_it(db):
    start(db, ["a"]).execute("CREATE TABLE t (n int); CREATE CONTINUOUS TRANSFORM f AS"
                             " INSERT INTO t SELECT slow(n) FROM s")
    db.execute("DROP CONTINUOUS VIEW a; CREATE CONTINUOUS VIEW b WITH (start = 'latest') AS"
               " SELECT count(slow(s.n)) FROM s WHERE NOT EXISTS (SELECT FROM t WHERE t.n = s.n)")
    db.sync()
    for size in (20, 25, 30, 35):
        write(db, 1, size)
    db.sync()
    assert db.value("TABLE b") == 0
    assert not extra_workers(db)


def test_the_settings_limit_them_and_another_database_comes_first(make_cluster):
    cluster = make_cluster({"weir.workers_per_database": 1})
    db = start(Database.create(cluster, "first"))
    write(db, 4)
    check(db)
    assert db.value("SELECT count(DISTINCT pid) FROM (TABLE a UNION ALL TABLE b) rows") == 1

    cluster.configure({"weir.workers_per_database": 2, "weir.max_workers": 2})
    db.execute("SELECT pg_reload_conf()")
    pid, _ = lend(db)
    check(start(Database.create(cluster, "second")))
    assert pid not in extra_workers(db)
    check(db)


def test_a_database_is_dropped_with_all_of_its_workers(cluster):
    db = start(Database.create(cluster, "with_two_workers"))
    lend(db)
    db.disconnect()
    with cluster.connect() as connection:
        connection.execute("DROP DATABASE with_two_workers")
        assert not connection.execute(
            "SELECT FROM pg_stat_activity WHERE backend_type = 'pg_weir extra worker'").fetchall()


def test_a_databases_settings_change_neither_errors_nor_triggers(db):
    db.execute(f"""
        ALTER DATABASE {db.name} SET exit_on_error = on;
        ALTER DATABASE {db.name} SET session_replication_role = replica;
        CREATE TABLE known (n int PRIMARY KEY); INSERT INTO known VALUES (1);
        CREATE TABLE t (n int REFERENCES known); CREATE STREAM s (n int);
        CREATE CONTINUOUS TRANSFORM f AS INSERT INTO t SELECT 2 / n FROM s""")
    db.execute("SELECT pg_terminate_backend(pid, 10000) FROM weir.workers"
               " WHERE database = current_database()")
    db.execute("INSERT INTO s VALUES (0), (1), (2)")
    db.sync()
    assert db.rows("TABLE t") == [(1,)]
    assert db.value("SELECT count(*) FROM weir.dead_letters") == 2
