"""Events, groups and whole queries that raise errors, and the errors of weir.sync()."""

import psycopg
import pytest
from psycopg import errors

from harness.cluster import wait_until

# Raises the error that the table `trouble` names, if any, and otherwise returns its argument.
FRAGILE = """
    CREATE TABLE trouble (code text);
    CREATE FUNCTION fragile(n int) RETURNS int LANGUAGE plpgsql AS $$
    DECLARE found_code text := (SELECT code FROM public.trouble);
    BEGIN
      IF n < 0 AND found_code IS NOT NULL THEN
        RAISE 'in trouble' USING ERRCODE = found_code;
      END IF;
      RETURN n;
    END $$"""

# Holds a step open for as long as another session has advisory lock 1.
GATE = """
    CREATE FUNCTION gate(n int) RETURNS int LANGUAGE sql SET lock_timeout = 0
    AS 'SELECT pg_advisory_xact_lock_shared(1); SELECT n'"""


@pytest.fixture(autouse=True)
def stream(db):
    db.execute("CREATE STREAM s (k int, n int)")


def letters(db):
    return db.rows("SELECT message, event FROM weir.dead_letters ORDER BY event")


def status(db):
    return db.rows("SELECT state, last_error FROM weir.queries WHERE name = 'v'::regclass")[0]


def worker_at_gate(db):
    query = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    wait_until(lambda: db.rows(query), "the worker to reach the gate")
    return db.value(query)


# Bad events


def test_a_bad_event_is_one_dead_letter_of_one_view(db):
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*), sum(6 / n) FROM s")
    db.execute("CREATE CONTINUOUS VIEW other AS SELECT count(*) FROM s")
    db.execute("INSERT INTO s VALUES (1, 2), (2, 0), (3, 3)")
    db.sync()
    assert db.rows("SELECT * FROM v, other") == [(2, 5, 3)]
    assert db.rows("SELECT query::text, stream::text, reason, message, event, recorded_at <= now()"
                   " FROM weir.dead_letters") == [
        ("v", "s", "error", "division by zero", {"k": 2, "n": 0}, True)]
    assert status(db) == ("running", None)


def test_thousands_of_bad_events(db):
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*), sum(k / n) FROM s")
    db.execute("INSERT INTO s SELECT i, i % 2 FROM generate_series(1, 10000) i")
    db.sync()
    assert db.rows("TABLE v") == [(5000, 5000 ** 2)]
    assert db.rows("SELECT count(*), count(DISTINCT event) FROM weir.dead_letters"
                   " WHERE event->>'n' = '0'") == [(5000, 5000)]


def test_overflow_in_a_transition_function(db):
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT k, count(*), count(DISTINCT n) AS kinds,"
               " sum(10::float8 ^ n) FROM s GROUP BY k")
    db.execute("INSERT INTO s VALUES (1, 308), (2, 1), (1, 308), (1, 0), (2, 2)")
    db.sync()
    assert db.rows("TABLE v ORDER BY k") == [(1, 2, 2, 1e308), (2, 2, 2, 110)]
    assert letters(db) == [("value out of range: overflow", {"k": 1, "n": 308})]


def test_an_error_in_a_users_transition_function_leaves_no_trace_in_any_aggregate(db):
    db.execute("""
        CREATE FUNCTION add(int, int) RETURNS int LANGUAGE sql AS 'SELECT $1 + 6 / $2';
        CREATE AGGREGATE total(int) (sfunc = add, stype = int, initcond = 0);
        CREATE CONTINUOUS VIEW v AS
          SELECT k, count(*), count(DISTINCT n) AS kinds, array_agg(n ORDER BY n), total(n)
          FROM s GROUP BY ROLLUP (k)""")
    db.execute("INSERT INTO s VALUES (1, 3), (1, 0), (2, 0), (1, 2)")
    db.sync()
    assert db.rows("TABLE v ORDER BY k") == [(1, 2, 2, [2, 3], 5), (None, 2, 2, [2, 3], 5)]
    assert [event for _, event in letters(db)] == [{"k": 1, "n": 0}, {"k": 2, "n": 0}]


@pytest.mark.parametrize("query, result", [
    ("SELECT count(1 / (d - n)) FROM s JOIN t USING (k)", "TABLE v"),
    ("SELECT 1 / (d - n) FROM s JOIN t USING (k)", "SELECT count(*) FROM v")])
def test_an_error_late_in_a_fan_out_takes_back_the_whole_event(db, query, result):
    db.execute("CREATE TABLE t AS SELECT 1 AS k, d FROM generate_series(1, 10000) d")
    db.execute(f"CREATE CONTINUOUS VIEW v AS {query}")
    db.execute("INSERT INTO s VALUES (1, 0), (1, 9999), (1, -1), (1, 1)")
    db.sync()
    assert db.value(result) == 20000
    assert [event["n"] for _, event in letters(db)] == [1, 9999]


def test_a_group_that_cannot_be_computed_is_left_out_until_it_can(db):
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT k, count(*), 12 / sum(n) FROM s GROUP BY k")
    for events, rows in [("(1, 2), (2, 3)", [(1, 1, 6), (2, 1, 4)]), ("(1, -2)", [(2, 1, 4)]),
                         ("(1, 4)", [(1, 3, 3), (2, 1, 4)])]:
        db.execute(f"INSERT INTO s VALUES {events}")
        db.sync()
        assert db.rows("TABLE v ORDER BY k") == rows
    assert letters(db) == [("division by zero", {"k": 1})]


def test_an_index_that_makes_a_groups_row_fail(db):
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT k, sum(n) FROM s GROUP BY k;"
               "CREATE INDEX inverse ON v ((1 / sum))")
    db.execute("INSERT INTO s VALUES (1, 0), (2, 3)")
    db.sync()
    assert db.rows("TABLE v") == [(2, 3)]
    assert [(message, event["k"]) for message, event in letters(db)] == [("division by zero", 1)]
    db.execute("DROP INDEX inverse; SELECT weir.retry('v')")
    db.sync()
    assert db.rows("TABLE v ORDER BY k") == [(1, 0), (2, 3)]


def test_an_index_that_makes_an_events_row_fail(db):
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT n FROM s; CREATE INDEX ON v ((1 / n))")
    db.execute("INSERT INTO s VALUES (1, 1), (2, 0), (3, 3)")
    db.sync()
    assert db.rows("TABLE v ORDER BY n") == [(1,), (3,)]
    assert letters(db) == [("division by zero", {"k": 2, "n": 0})]


def test_retry_counts_an_event_once_it_passes(db):
    db.execute(FRAGILE + "; INSERT INTO trouble VALUES ('22000')")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*), sum(fragile(n)) FROM s")
    db.execute("INSERT INTO s VALUES (1, 10), (2, -1), (3, -2)")
    db.sync()
    db.execute("TRUNCATE s; ALTER STREAM s ADD later int")
    assert db.value("SELECT weir.retry('v')") == 2
    db.sync()
    assert db.rows("TABLE v") == [(1, 10)] and len(letters(db)) == 2
    db.execute("DELETE FROM trouble")
    for expected in [2, 0]:
        assert db.value("SELECT weir.retry('v')") == expected
        db.sync()
        assert db.rows("TABLE v") == [(3, 7)] and letters(db) == []


def test_dead_letters_expire(own_db):
    own_db.execute("CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT 1 / n FROM s")
    own_db.execute("INSERT INTO s VALUES (0)")
    own_db.sync()
    assert len(letters(own_db)) == 1
    own_db.execute("ALTER SYSTEM SET weir.dead_letter_retention = '1s'")
    own_db.execute("SELECT pg_reload_conf()")
    wait_until(lambda: letters(own_db) == [], "the dead letter to expire", timeout=10)


@pytest.mark.parametrize("mend, result, dead", [
    ("DELETE FROM trouble", (4, 110), 0),
    ("ALTER CONTINUOUS VIEW v RESET (on_error)", (3, 111), 1)])
def test_on_error_pause_stops_before_the_events_transaction(db, mend, result, dead):
    db.execute(FRAGILE + "; INSERT INTO trouble VALUES ('22000')")
    db.execute("CREATE CONTINUOUS VIEW v WITH (on_error = pause) AS"
               " SELECT count(*), sum(fragile(n)) FROM s; ALTER CONTINUOUS VIEW v PAUSE")
    for events in ["(1, 1)", "(1, 10), (1, -1)", "(1, 100)"]:
        db.execute(f"INSERT INTO s VALUES {events}")
    for _ in range(2):
        db.execute("ALTER CONTINUOUS VIEW v RESUME")
        db.sync()
        assert status(db) == ("paused", "in trouble")
        assert db.rows("TABLE v") == [(1, 1)] and letters(db) == []
    db.execute(f"{mend}; ALTER CONTINUOUS VIEW v RESUME")
    db.sync()
    assert status(db) == ("running", None)
    assert db.rows("TABLE v") == [result] and len(letters(db)) == dead


# Failed queries


@pytest.mark.parametrize("code", ["53100", "53200", "42501", "58030"])
def test_a_failed_query_keeps_its_result_holds_up_no_other_and_loses_nothing(db, code):
    db.execute(FRAGILE)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT sum(fragile(n)) FROM s;"
               "CREATE CONTINUOUS VIEW other AS SELECT sum(n) FROM s")
    db.execute("INSERT INTO s VALUES (1, 10)")
    db.sync()
    db.execute("INSERT INTO trouble VALUES (%s)", [code])
    db.execute("INSERT INTO s VALUES (1, 100), (1, -1)")
    with pytest.raises(errors.lookup(code), match="public.v has failed: in trouble"):
        db.sync()
    wait_until(lambda: db.value("TABLE other") == 109, "the other view")
    assert db.value("TABLE v") == 10 and status(db) == ("failed", "in trouble")
    assert db.value("SELECT max(lag_events) FROM weir.queries") == 2
    db.execute("TRUNCATE s; DELETE FROM trouble")
    db.sync()
    assert db.value("TABLE v") == 109 and status(db) == ("running", None) and letters(db) == []


def test_a_cancelled_step_is_done_again(db):
    db.execute(GATE + "; CREATE CONTINUOUS VIEW v AS SELECT sum(gate(n)) FROM s")
    db.execute("SELECT pg_advisory_lock(1); INSERT INTO s VALUES (1, 5)")
    worker = worker_at_gate(db)
    assert db.rows("SELECT pid, query::text FROM weir.workers WHERE database = current_database()"
                   ) == [(worker, "v")]
    assert db.value("SELECT backend_type FROM pg_stat_activity WHERE pid = %s", [worker]
                    ).startswith("pg_weir")
    logged = len(db.cluster.log())
    db.execute("SELECT pg_cancel_backend(%s)", [worker])
    wait_until(lambda: "canceling statement" in db.cluster.log()[logged:], "the cancel")
    db.execute("SELECT pg_advisory_unlock(1)")
    db.sync()
    assert db.value("TABLE v") == 5 and status(db) == ("running", None) and letters(db) == []


# weir.sync()


def test_sync_times_out(db):
    db.execute(GATE + "; CREATE CONTINUOUS VIEW v AS SELECT sum(gate(n)) FROM s")
    holder = db.connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    db.execute("INSERT INTO s VALUES (1, 5)")
    with pytest.raises(errors.QueryCanceled, match="timeout"):
        db.sync("50 ms")
    holder.close()
    db.sync()
    assert db.value("TABLE v") == 5


@pytest.mark.parametrize("command", [
    "LOCK t", "TRUNCATE t", "LOCK v", "CREATE INDEX ON v (count)", "SELECT FROM v FOR UPDATE",
    "ALTER CONTINUOUS VIEW v SET (every = '1 s')", "ALTER STREAM s ADD x int",
    "SELECT weir.retry('v')", "CREATE CONTINUOUS VIEW w AS SELECT count(*) FROM s",
    "SELECT pg_advisory_xact_lock(1)"])
def test_sync_refuses_to_wait_for_the_callers_own_locks(db, command):
    db.execute(GATE + "; CREATE TABLE t AS SELECT 1 AS k")
    db.execute("CREATE CONTINUOUS VIEW v WITH (every = '1 hour') AS"
               " SELECT count(gate(n)) FROM s JOIN t USING (k)")
    db.execute("INSERT INTO s VALUES (1, 5)")
    db.sync()
    db.execute("INSERT INTO s VALUES (1, 5)")
    db.execute(f"BEGIN; {command}")
    with pytest.raises(psycopg.Error) as caught:
        db.sync("5 s")
    assert "lock" in caught.value.diag.message_primary
    db.execute("ROLLBACK")
    db.sync()
    assert db.value("TABLE v") == 2 and letters(db) == []


@pytest.mark.parametrize("begin, words", [
    ("BEGIN; INSERT INTO s VALUES (1, 1)", "uncommitted events"),
    ("BEGIN ISOLATION LEVEL REPEATABLE READ", "isolation level"),
    ("BEGIN ISOLATION LEVEL SERIALIZABLE", "isolation level")])
def test_sync_refuses_a_transaction_that_could_not_see_its_effect(db, begin, words):
    db.execute(begin)
    with pytest.raises(errors.InvalidTransactionState, match=words):
        db.sync()
    db.execute("ROLLBACK")


def test_sync_is_allowed_once_the_events_are_rolled_back(db):
    db.execute("CREATE CONTINUOUS VIEW v WITH (every = '1 hour') AS SELECT sum(n) FROM s")
    db.execute("INSERT INTO s VALUES (1, 5)")
    db.execute("BEGIN; TABLE v; TABLE s; SAVEPOINT p; INSERT INTO s VALUES (1, 1); ROLLBACK TO p")
    db.sync()
    assert db.value("TABLE v") == 5
    db.execute("COMMIT")
