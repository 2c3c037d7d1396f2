"""A query that keeps failing, or never comes back, can be dealt with and holds up no other."""

import itertools

import pytest
from psycopg import errors

from harness.cluster import wait_until

_roles = itertools.count()

BODIES = {
    "returns": "RETURN n;",
    "hangs": "WHILE n < 0 LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN n;",
    "ignores cancels": """WHILE n < 0 LOOP
                            BEGIN PERFORM pg_sleep(60); EXCEPTION WHEN query_canceled THEN END;
                          END LOOP; RETURN n;""",
    "exits": "IF n < 0 THEN PERFORM leave(); END IF; RETURN n;",
    "fails": """IF n < 0 THEN
                  RAISE LOG 'try at %', extract(epoch FROM clock_timestamp());
                  RAISE disk_full USING MESSAGE = 'no room';
                END IF; RETURN n;""",
}


def define(body):
    return ("CREATE OR REPLACE FUNCTION f(n int) RETURNS int LANGUAGE plpgsql"
            f" AS $$BEGIN {BODIES[body]} END$$")


def start(db, body):
    """The session is that of a plain role, whose view v has met an event that `body` dislikes."""
    role = f"stuck_{next(_roles)}"
    db.execute(f"""
        CREATE FUNCTION leave() RETURNS void LANGUAGE sql SECURITY DEFINER
          AS 'SELECT pg_terminate_backend(pg_backend_pid()); SELECT pg_sleep(60)';
        CREATE ROLE {role}; GRANT CREATE ON SCHEMA public TO {role};
        GRANT USAGE ON FOREIGN SERVER weir TO {role}; SET ROLE {role};
        SET statement_timeout = '1min';
        {define(body)}; CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW other AS SELECT sum(n) FROM s;
        CREATE CONTINUOUS VIEW v AS SELECT sum(f(n)) FROM s""")
    db.execute("INSERT INTO s VALUES (10)")
    db.sync()
    db.execute("INSERT INTO s VALUES (-1)")


def await_long_turn(db):
    """Returns the worker."""
    watcher = db.connect()
    query = """SELECT pid FROM weir.workers JOIN pg_stat_activity USING (pid)
               WHERE workers.query = 'v'::regclass AND clock_timestamp() - xact_start > '1.75 s'
                 AND wait_event = 'PgSleep'"""
    wait_until(lambda: watcher.execute(query).rowcount, "the worker to be stuck")
    return watcher.execute(query).fetchone()[0]


def status(db):
    return db.rows("SELECT state, last_error FROM weir.queries WHERE name = 'v'::regclass")[0]


def assert_other_goes_on(db):
    for total in range(109, 409, 100):
        db.execute("INSERT INTO s VALUES (100)")
        wait_until(lambda: db.value("TABLE other") == total, "the other view")


def assert_nothing_is_lost(db):
    db.sync()
    assert db.value("TABLE v") == db.value("SELECT sum(n) FROM s")
    assert status(db) == ("running", None) and db.rows("TABLE weir.dead_letters") == []


def test_a_failing_query_is_tried_less_and_less_often(db):
    def tries():
        return [float(line.split()[-1]) for line in db.cluster.log()[logged:].splitlines()
                if "LOG:  try at" in line]
    logged = len(db.cluster.log())
    start(db, "fails")
    assert_other_goes_on(db)
    wait_until(lambda: len(tries()) >= 5, "five tries")
    for number, (earlier, later) in enumerate(itertools.pairwise(tries())):
        assert later - earlier >= 0.05 * 2 ** number
    assert status(db) == ("failed", "no room")
    assert db.cluster.log()[logged:].count("WARNING:  continuous view public.v has failed") == 1


@pytest.mark.parametrize("stop, reason", [
    ("cancel", "canceling statement due to user request"),
    ("terminate", "the worker was terminated while it ran this query")])
def test_a_stopped_query_rests_until_it_is_mended(db, stop, reason):
    start(db, "hangs")
    db.connect().execute(f"SELECT pg_{stop}_backend(%s)", [await_long_turn(db)])
    wait_until(lambda: status(db) == ("failed", reason), "the failure")
    # Neither of these may set it going again.
    db.execute("ALTER CONTINUOUS VIEW other SET (notify = 'news')")
    with pytest.raises(errors.OperationalError, match=reason):
        db.sync("5 s")
    assert_other_goes_on(db)
    db.execute(define("returns"))
    assert_nothing_is_lost(db)


@pytest.mark.parametrize("body, command", [
    ("hangs", "DROP CONTINUOUS VIEW v"),
    ("hangs", "DROP FUNCTION f CASCADE"),
    ("hangs", "CREATE OR REPLACE CONTINUOUS VIEW v AS SELECT sum(n) FROM s"),
    ("ignores cancels", "ALTER CONTINUOUS VIEW v PAUSE")])
def test_the_owner_needs_no_signal(db, body, command):
    start(db, body)
    wait_until(lambda: db.rows("SELECT FROM weir.workers WHERE query = 'v'::regclass"), "its turn")
    db.execute(command)
    assert_other_goes_on(db)
    db.sync()


def test_the_stream_can_be_dropped(db):
    start(db, "hangs")
    wait_until(lambda: db.rows("SELECT FROM weir.workers WHERE query = 'v'::regclass"), "its turn")
    db.execute("DROP STREAM s CASCADE")
    assert db.rows("TABLE weir.queries") == []


def test_a_query_that_ends_every_worker(db):
    start(db, "exits")
    wait_until(lambda: status(db)[0] == "failed", "the failure")
    assert_other_goes_on(db)
    db.execute(define("returns"))
    assert_nothing_is_lost(db)


def test_batch_timeout(own_db):
    db = own_db
    db.execute("ALTER SYSTEM SET weir.batch_timeout = '1s'")
    db.execute("SELECT pg_reload_conf()")
    start(db, "hangs")
    assert_other_goes_on(db)
    assert status(db) == ("failed", "one batch has taken longer than weir.batch_timeout")
    db.execute("ALTER CONTINUOUS VIEW v RESUME")
    wait_until(lambda: db.rows("SELECT FROM weir.workers WHERE query = 'v'::regclass"), "a new try",
               timeout=5)


@pytest.mark.parametrize("table", ["weir_data._heads", "t"])
def test_sync_sees_a_deadlock_through_a_waiting_command(db, table):
    db.execute("CREATE STREAM s (n int); CREATE TABLE t AS SELECT 1 AS n;"
               "CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s JOIN t USING (n)")
    db.sync()
    writer, command = db.connect(), db.connect()
    db.execute(f"BEGIN; TABLE {table}")
    command.pgconn.send_query(f"VACUUM FULL {table}".encode())
    waiting = "SELECT FROM pg_locks WHERE relation = %s::regclass AND NOT granted"
    wait_until(lambda: writer.execute(waiting, [table]).rowcount, "the command to wait")
    writer.execute("INSERT INTO s VALUES (1)")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="this transaction holds"):
        db.sync("30 s")
    db.execute("ROLLBACK")
    db.sync()
    assert db.value("TABLE v") == 1
