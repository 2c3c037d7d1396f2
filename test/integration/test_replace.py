"""CREATE OR REPLACE CONTINUOUS VIEW while all events are retained: what it keeps, and the swap."""

import threading

import psycopg
import pytest
from psycopg import errors

from harness.cluster import wait_until
from harness.database import Database

COUNTS = "SELECT k, count(*) AS n FROM s GROUP BY k"
SUMS = "SELECT k, count(*) AS n, sum(x) AS total FROM s GROUP BY k"
# It waits for advisory lock 1, which lets a test hold a rebuild half-way.
GATED = "SELECT k, count(*) AS n, sum(gate(x)) AS total FROM s GROUP BY k"


def set_up(db: Database) -> None:
    db.execute(f"""
        CREATE STREAM s (k int, x int);
        CREATE FUNCTION gate(x int) RETURNS int LANGUAGE plpgsql AS
          'BEGIN IF x = 7 THEN PERFORM pg_advisory_xact_lock_shared(1); END IF; RETURN x; END';
        CREATE CONTINUOUS VIEW v AS {COUNTS};
        INSERT INTO s SELECT i % 3, i FROM generate_series(1, 10) i""")
    db.sync()


@pytest.fixture(name="db")
def with_view(db: Database) -> Database:
    set_up(db)
    return db


def replace(db: Database, query: str, options: str = "") -> None:
    db.execute(f"CREATE OR REPLACE CONTINUOUS VIEW v {options} AS {query}")


def holds(db: Database, query: str, view: str = "v") -> None:
    assert sorted(db.rows(f"TABLE {view}"), key=repr) == sorted(db.rows(query), key=repr)


def feed(db: Database, values: str) -> None:
    db.execute(f"INSERT INTO s VALUES {values}")
    db.sync()


def storage(db: Database) -> list[str]:
    return [name for (name,) in db.rows(
        "SELECT relname FROM pg_class WHERE relnamespace = 'weir_data'::regnamespace"
        " AND relname ~ '^v' ORDER BY 1")]


def hold_rebuild(db: Database) -> psycopg.Connection:
    """Returns a session that is in the middle of one, until the lock is released."""
    db.execute("SELECT pg_advisory_lock(1)")
    session = db.connect()
    session.pgconn.send_query(f"CREATE OR REPLACE CONTINUOUS VIEW v AS {GATED}".encode())
    wait_until(lambda: db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"
                                f" AND pid = {session.info.backend_pid}"), "the rebuild waits")
    return session


def outcome(session: psycopg.Connection) -> bytes | None:
    result = session.pgconn.get_result()
    assert result is not None and session.pgconn.get_result() is None
    return result.error_field(psycopg.pq.DiagnosticField.SQLSTATE)


def test_it_keeps_all_that_belongs_to_the_view(db: Database) -> None:
    role = f"{db.name}_owner"
    db.execute(f"""
        CREATE ROLE {role}; GRANT SELECT ON s TO {role}; ALTER CONTINUOUS VIEW v OWNER TO {role};
        GRANT SELECT (k) ON v TO PUBLIC; GRANT SELECT ON v TO pg_monitor;
        COMMENT ON VIEW v IS 'view'; COMMENT ON COLUMN v.n IS 'column';
        CREATE INDEX by_n ON v (n DESC) INCLUDE (k) WITH (fillfactor = 70);
        CREATE INDEX odd ON v ((10 / n)) WHERE k % 2 = 1; COMMENT ON INDEX odd IS 'index';
        CREATE VIEW most AS SELECT max(n) FROM v""")
    facts = """
        SELECT oid, relowner, relacl::text, obj_description(oid), col_description(oid, 2),
               (SELECT attacl::text FROM pg_attribute WHERE attrelid = c.oid AND attnum = 1),
               reloptions @> '{fillfactor=70}'
        FROM pg_class c WHERE relname = 'v' AND relkind = 'v'
        UNION ALL
        SELECT 0, relowner, regexp_replace(pg_get_indexdef(oid), ' ON \\S+', ''),
               obj_description(oid), NULL, NULL, NULL
        FROM pg_class WHERE relname IN ('by_n', 'odd') ORDER BY 1, 3"""
    before = db.rows(facts)
    replace(db, f"{SUMS} HAVING count(*) < 5")
    assert db.rows(facts) == before
    holds(db, SUMS)
    feed(db, "(1, 1), (3, 1)")
    holds(db, f"{SUMS} HAVING count(*) < 5")
    assert db.value("TABLE most") == 3
    assert storage(db) == ["v_2", "v_2$key", "v_2$query"]
    db.execute("SET enable_seqscan = off")
    assert "by_n" in str(db.rows("EXPLAIN SELECT * FROM v WHERE n = 1"))
    assert db.rows("SELECT k FROM v WHERE n = 1") == [(3,)]
    assert "HAVING" in db.value("SELECT definition FROM weir.queries")


def test_columns_change_freely_only_without_dependants(db: Database) -> None:
    other = "SELECT sum(x)::text AS total, count(*) AS n FROM s"
    db.execute("CREATE VIEW most AS SELECT max(n) FROM v; CREATE INDEX by_k ON v (k);"
               " CREATE INDEX by_n ON v ((n + 1)); GRANT SELECT (k, n) ON v TO pg_monitor;"
               " COMMENT ON COLUMN v.k IS 'k'; COMMENT ON COLUMN v.n IS 'n'")
    with pytest.raises(errors.InvalidTableDefinition, match='column "k"'):
        replace(db, other)
    db.execute("DROP VIEW most")
    with pytest.raises(errors.DependentObjectsStillExist, match="by_k"):
        replace(db, other)
    db.execute("DROP INDEX by_k")
    replace(db, other)
    feed(db, "(1, 1)")
    holds(db, other)
    assert db.rows("SELECT attname, attacl IS NOT NULL, col_description(attrelid, attnum)"
                   " FROM pg_attribute WHERE attrelid = 'v'::regclass ORDER BY attnum") == [
        ("total", False, None), ("n", True, "n")]
    replace(db, "SELECT x::bigint AS n FROM s")
    holds(db, "SELECT x FROM s")


def test_a_paused_view_stays_where_it_is(db: Database) -> None:
    expected = db.rows(f"{SUMS} ORDER BY k")
    db.execute("ALTER CONTINUOUS VIEW v PAUSE")
    feed(db, "(1, 100)")
    replace(db, SUMS)
    db.sync()
    assert db.rows("TABLE v ORDER BY k") == expected
    assert db.rows("SELECT state, events_in, lag_events FROM weir.queries") == [("paused", 10, 1)]
    db.execute("ALTER CONTINUOUS VIEW v RESUME")
    db.sync()
    holds(db, SUMS)


def test_it_starts_where_the_view_did(db: Database) -> None:
    db.execute("TRUNCATE v")
    feed(db, "(1, 100)")
    replace(db, SUMS)
    assert db.rows("TABLE v") == [(1, 1, 100)]
    for _ in range(2):
        replace(db, COUNTS, "WITH (start = 'earliest')")
        holds(db, COUNTS)
    replace(db, SUMS, "WITH (start = 'latest')")
    feed(db, "(2, 200)")
    for options in ("WITH (start = 'latest')", "", "WITH (start = 'latest')"):
        replace(db, COUNTS if options else SUMS, options)
        assert db.rows("SELECT k, n FROM v") == [(2, 1)]


def test_it_may_read_other_streams(db: Database) -> None:
    db.execute("CREATE STREAM t (k int); INSERT INTO t VALUES (1), (9)")
    for source in ("(SELECT k FROM s UNION ALL TABLE t) u", "t"):
        query = f"SELECT k, count(*) AS n FROM {source} GROUP BY k"
        replace(db, query)
        holds(db, query)
        db.execute("INSERT INTO t VALUES (2)")
        feed(db, "(2, 2)")
        holds(db, query)
    db.execute("DROP STREAM s")
    assert db.value("SELECT count(*) FROM weir_data._positions") == 1


def test_followers_get_the_rows_that_differ(db: Database) -> None:
    db.execute("CREATE CONTINUOUS VIEW above AS SELECT n, count(*), max(k) FROM v GROUP BY n;"
               " CREATE CONTINUOUS VIEW diffs AS SELECT weir_diff, k, n FROM changes(v);"
               " SELECT weir.subscribe('feed', 'v')")
    poll = "SELECT diff, data FROM weir.poll('feed')"
    replace(db, "SELECT k, count(*) AS n FROM s WHERE x <> 2 GROUP BY k")
    db.sync()
    assert db.rows("TABLE diffs ORDER BY 1") == [(-1, 2, 3), (1, 2, 2)]
    assert db.rows(poll) == [(-1, {"k": 2, "n": 3}), (1, {"k": 2, "n": 2})]
    holds(db, "SELECT n, count(*), max(k) FROM v GROUP BY n", "above")
    replace(db, SUMS)
    feed(db, "(1, 1), (4, 4)")
    holds(db, "SELECT n, count(*), max(k) FROM v GROUP BY n", "above")
    assert db.rows(poll)[3][1].keys() == {"k", "n", "total"}
    db.execute("CREATE CONTINUOUS VIEW whole AS SELECT v::text FROM v")
    with pytest.raises(errors.DependentObjectsStillExist, match="whole rows"):
        replace(db, SUMS.replace(" FROM", ", max(x) FROM"))


def test_a_view_over_a_view_is_loaded_again(db: Database) -> None:
    db.execute("CREATE CONTINUOUS VIEW above AS SELECT max(n) FROM v")
    feed(db, "(1, 1)")
    for query in ("SELECT max(n), sum(k) FROM v", "SELECT count(*) FROM s"):
        db.execute("INSERT INTO s VALUES (7, 1)")
        db.execute(f"CREATE OR REPLACE CONTINUOUS VIEW above AS {query}")
        feed(db, "(1, 1), (8, 1)")
        holds(db, query, "above")
    assert db.value("SELECT count(*) FROM pg_foreign_table") == 1


def test_changes_that_were_read_are_gone(db: Database) -> None:
    query = ("CREATE OR REPLACE CONTINUOUS VIEW net {} AS"
             " SELECT sum(weir_diff * x) {} FROM changes(t)")
    db.execute(f"CREATE TABLE t (x int); {query.format('', '')}")
    db.execute("INSERT INTO t VALUES (1), (2)")
    db.sync()
    db.execute("ALTER CONTINUOUS VIEW net PAUSE")
    db.execute("INSERT INTO t VALUES (4)")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="2 changes of public.t "):
        db.execute(query.format("", ", count(*)"))
    db.execute(query.format("WITH (allow_partial = true)", ", count(*)"))
    db.execute("ALTER CONTINUOUS VIEW net RESUME")
    db.sync()
    assert db.rows("TABLE net") == [(7, 1)]


def test_a_cycle_is_refused(db: Database) -> None:
    db.execute("CREATE CONTINUOUS VIEW w AS SELECT s.k, v.n FROM s JOIN v USING (k);"
               " CREATE VIEW plain AS TABLE w")
    with pytest.raises(errors.FeatureNotSupported, match="cycle: v reads w reads v") as caught:
        replace(db, "TABLE plain")
    assert caught.value.diag.message_hint
    with pytest.raises(errors.FeatureNotSupported, match="cycle: v reads v"):
        replace(db, "SELECT k, n FROM changes(v)")


def test_only_the_new_query_has_dead_letters(db: Database) -> None:
    # The last of these fails only once it has changed a state.
    db.execute("CREATE AGGREGATE risky(int) (sfunc = int4div, stype = int, initcond = 0)")
    for value, failing in (("sum(1 / (x - 1))", [1]), ("sum(1 / (x - 1) / (x - 2))", [1, 2]),
                           ("risky(x - 3)::bigint", [3])):
        replace(db, f"SELECT k, count(*) AS n, {value} AS total FROM s GROUP BY k")
        assert db.rows("SELECT query::text, (event ->> 'x')::int FROM weir.dead_letters"
                       " ORDER BY 2") == [("v", x) for x in failing]
        assert db.value("SELECT sum(n) FROM v") == 10 - len(failing)
    with pytest.raises(errors.DivisionByZero):
        replace(db, "SELECT k, 1 / (x - 5) FROM s", "WITH (on_error = 'pause')")


def test_the_old_query_runs_during_the_rebuild(db: Database) -> None:
    old_snapshot = db.connect()
    old_snapshot.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    session = hold_rebuild(db)
    feed(db, "(5, 5)")
    holds(db, COUNTS)
    db.execute("SELECT pg_advisory_unlock(1)")
    assert outcome(session) is None
    holds(db, SUMS)
    assert old_snapshot.execute("TABLE v ORDER BY k").fetchall() == db.rows(f"{SUMS} ORDER BY k")


def test_a_reader_that_holds_up_the_swap_cannot_wait_for_the_view(db: Database) -> None:
    reader = db.connect()
    reader.execute("BEGIN; TABLE v")
    session = db.connect()
    session.pgconn.send_query(f"CREATE OR REPLACE CONTINUOUS VIEW v AS {SUMS}".encode())
    wait_until(lambda: db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"
                                " AND relation = 'v'::regclass"), "the swap waits")
    db.execute("INSERT INTO s VALUES (1, 1)")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="lock that this transaction"):
        reader.execute("SELECT weir.sync('1 minute')")
    assert outcome(session) is None
    db.sync()
    holds(db, SUMS)


def test_a_cancel_or_a_rollback_leaves_the_old_query(db: Database) -> None:
    before = storage(db)
    session = hold_rebuild(db)
    db.execute(f"SELECT pg_cancel_backend({session.info.backend_pid})")
    assert outcome(session) == b"57014"
    with db.session.transaction(force_rollback=True):
        db.execute("INSERT INTO s VALUES (1, 1)")
        replace(db, SUMS)
        replace(db, "SELECT x FROM s")
        assert db.value("SELECT count(*) FROM v") == 10
    feed(db, "(5, 5)")
    holds(db, COUNTS)
    assert storage(db) == before


def test_a_crash_leaves_the_old_query_or_the_new(own_db: Database) -> None:
    db = own_db
    set_up(db)
    hold_rebuild(db)
    for query in (COUNTS, SUMS):
        db.cluster.restart("immediate")
        db.disconnect()
        feed(db, "(5, 5)")
        holds(db, query)
        replace(db, SUMS)


def test_writers_and_readers_go_on(db: Database) -> None:
    done = threading.Event()
    totals: list[int] = []

    def write(session: psycopg.Connection) -> None:
        while not done.wait(0.002):
            session.execute("INSERT INTO s VALUES (1, 1), (2, 2)")

    def read(session: psycopg.Connection) -> None:
        while not done.wait(0.002):
            totals.extend(total for (total,) in session.execute("SELECT sum(n) FROM v"))

    threads = [threading.Thread(target=work, args=[db.connect()]) for work in (write, write, read)]
    for thread in threads:
        thread.start()
    try:
        for query in (SUMS, COUNTS) * 4:
            replace(db, query)
            db.sync()
    finally:
        done.set()
        for thread in threads:
            thread.join()
    db.sync()
    holds(db, COUNTS)
    assert totals == sorted(totals) and totals[0] >= 10 and all(n % 2 == 0 for n in totals)


def test_a_rebuild_at_repeatable_read_sees_all_that_is_committed(db: Database) -> None:
    session = db.connect()
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    feed(db, "(5, 5)")
    session.execute(f"CREATE OR REPLACE CONTINUOUS VIEW v AS {SUMS}; INSERT INTO s VALUES (6, 6);"
                    " COMMIT")
    db.sync()
    holds(db, SUMS)


def test_state_may_exceed_memory(make_cluster) -> None:
    db = Database.create(make_cluster({"weir.state_memory": "1MB"}), "test")
    set_up(db)
    db.execute("INSERT INTO s SELECT i % 20000, i FROM generate_series(1, 30000) i")
    replace(db, SUMS)
    holds(db, SUMS)
    db.disconnect()


def test_dumps_work_before_and_after(db: Database) -> None:
    def dump(*options: str) -> str:
        return db.cluster.run("pg_dump", *options, database=db.name)

    db.execute("TRUNCATE v; CREATE INDEX by_n ON v (n)")
    feed(db, "(1, 100)")
    earlier = dump("--clean")
    replace(db, SUMS)
    later = dump("--clean")
    for script, rows in ((earlier, [(1, 2)]), (later, [(1, 2, 101)])):
        db.psql(script)
        feed(db, "(1, 1)")
        assert db.rows("TABLE v") == rows
    replace(db, "SELECT k, count(*) AS n, max(x) FROM s GROUP BY k")
    assert db.rows("TABLE v") == [(1, 2, 100)]
    db.execute("DROP INDEX by_n")


def test_a_restore_may_fill_in_a_plain_view_late(db: Database) -> None:
    db.execute("""
        CREATE TABLE t (k int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'one');
        CREATE VIEW named AS SELECT t.name, count(*) FROM s JOIN t USING (k) GROUP BY t.k;
        CREATE CONTINUOUS VIEW w AS TABLE named""")
    copy = Database.create(db.cluster, f"{db.name}_copy", extension=False)
    copy.psql(db.cluster.run("pg_dump", database=db.name))
    feed(copy, "(1, 1)")
    assert copy.rows("TABLE w") == [("one", 5)]
    copy.drop()


def test_only_the_owner_may_and_needs_no_more(db: Database) -> None:
    role = f"{db.name}_user"
    db.execute(f"CREATE ROLE {role} LOGIN; GRANT CREATE ON SCHEMA public TO {role};"
               f" GRANT SELECT (k) ON s TO {role}; CREATE INDEX ON v ((n + 1));"
               " CREATE CONTINUOUS VIEW above AS SELECT sum(n) FROM v; TRUNCATE s")
    session = db.connect(role)
    command = "CREATE OR REPLACE CONTINUOUS VIEW v WITH (allow_partial = true) AS "
    with pytest.raises(errors.InsufficientPrivilege, match="must be owner"):
        session.execute(command + COUNTS)
    db.execute(f"ALTER CONTINUOUS VIEW v OWNER TO {role}")
    with pytest.raises(errors.InsufficientPrivilege, match="permission denied"):
        session.execute(command + SUMS)
    session.execute(command + COUNTS.replace(" FROM", ", max(k) FROM"))
    feed(db, "(1, 1)")
    assert db.value("TABLE above") == 11


def test_a_plain_view_on_the_way_cannot_change(db: Database) -> None:
    db.execute("""
        CREATE TABLE t (k int); INSERT INTO t VALUES (1);
        CREATE VIEW events AS SELECT k FROM s; CREATE VIEW keys AS TABLE t;
        CREATE CONTINUOUS VIEW w AS SELECT count(*) FROM events JOIN keys USING (k);
        CREATE OR REPLACE VIEW events AS SELECT e.k FROM s e;
        CREATE OR REPLACE VIEW keys AS SELECT k + 1 AS k FROM t""")
    for change in ("events AS TABLE t", "events AS SELECT x AS k FROM s",
                   "keys AS SELECT k FROM s", "keys AS SELECT k FROM v",
                   "keys AS SELECT count::int AS k FROM w"):
        with pytest.raises(errors.DependentObjectsStillExist):
            db.execute(f"CREATE OR REPLACE VIEW {change}")
    db.sync()
    assert db.value("TABLE w") == 3


def test_a_row_leaves_as_it_came_after_a_function_is_replaced(db: Database) -> None:
    function = ("CREATE OR REPLACE FUNCTION f(bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql"
                " AS 'BEGIN RETURN {} * $1; END'")
    db.execute(f"{function.format(1)}; CREATE CONTINUOUS VIEW w AS SELECT sum(f(n)) FROM v")
    db.execute(function.format(10))
    feed(db, "(0, 0), (1, 1), (2, 2)")
    assert db.value("TABLE w") == 130
