"""A table that a stream is joined with is never stale, however it was changed."""

import psycopg
import pytest

from harness.cluster import SUPERUSER, wait_until

PLAIN = "CREATE TABLE t (k int, label text)"
PARTITIONED = (PLAIN + " PARTITION BY RANGE (k);"
               "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (2);"
               "CREATE TABLE high PARTITION OF t FOR VALUES FROM (2) TO (3)")
EVENTS = "INSERT INTO s SELECT {round}, i % 4 FROM generate_series(1, 2000) i"


def start(db, source="t"):
    """Leaves the worker with the table in its cache."""
    db.execute("INSERT INTO t VALUES (1, 'one'), (2, 'two')")
    db.execute(f"""
        CREATE STREAM s (round int, k int);
        CREATE CONTINUOUS VIEW v AS
          SELECT round, k, label, count(*) FROM s LEFT JOIN {source} USING (k) GROUP BY 1, 2, 3""")
    for _ in range(2):
        db.execute(EVENTS.format(round=0))
        db.sync()


def check(db, change, source="t", together=False):
    """New events see the change, which must be one that shows, and old results stay."""
    expected = (f"SELECT k, label, 500 * count(*) FROM generate_series(0, 3) k"
                f" LEFT JOIN {source} USING (k) GROUP BY 1, 2 ORDER BY 1, 2")
    results = "SELECT k, label, count FROM v WHERE round = %s ORDER BY 1, 2"
    before, past = db.rows(expected), db.rows(results, [0])
    events = EVENTS.format(round=1)
    if not change.startswith("COPY"):
        change += ";"
    db.psql(f"BEGIN; {events}; {change}\nCOMMIT;" if together else f"{change}\n{events};")
    db.sync()
    assert db.rows(results, [1]) == db.rows(expected) != before
    assert db.rows(results, [0]) == past


@pytest.mark.parametrize("together", [False, True], ids=["before", "with the events"])
@pytest.mark.parametrize("change", [
    "UPDATE t SET label = 'new' WHERE k = 1", "INSERT INTO t VALUES (3, 'new'), (1, 'again')",
    "DELETE FROM t WHERE k = 2", "COPY t FROM STDIN;\n3\tnew\n\\.\n", "TRUNCATE t",
    "DO $$BEGIN UPDATE t SET k = 3; EXCEPTION WHEN others THEN NULL; END$$"])
def test_a_table(db, change, together):
    db.execute(PLAIN)
    start(db)
    check(db, change, together=together)


@pytest.mark.parametrize("change", [
    "UPDATE low SET label = 'new'", "UPDATE t SET k = 2", "TRUNCATE high", "DROP TABLE high",
    "ALTER TABLE t DETACH PARTITION low", "ALTER TABLE t DETACH PARTITION low CONCURRENTLY",
    "CREATE TABLE more AS SELECT 3 AS k, 'new' AS label;"
    "ALTER TABLE t ATTACH PARTITION more DEFAULT"])
def test_a_partitioned_table(db, change):
    db.execute(PARTITIONED)
    start(db)
    check(db, change)


def test_a_new_child_table(db):
    db.execute(PLAIN)
    start(db)
    check(db, "CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (3, 'new')")


@pytest.mark.parametrize("change", [
    "UPDATE t SET label = 'new'", "INSERT INTO banned VALUES (1)",
    "INSERT INTO suffix VALUES ('!')",
    "CREATE OR REPLACE VIEW shown AS SELECT k, upper(label) AS label FROM t"])
@pytest.mark.parametrize("label", ["concat(label, (TABLE suffix))", "suffixed(label)"])
def test_a_view(db, change, label):
    db.execute(PLAIN + f""";
        CREATE TABLE banned (k int);
        CREATE TABLE suffix (x text);
        CREATE FUNCTION suffixed(text) RETURNS text STABLE RETURN concat($1, (TABLE suffix));
        CREATE VIEW shown AS SELECT k, {label} AS label FROM t WHERE k NOT IN (TABLE banned)""")
    start(db, "shown")
    check(db, change, "shown")


@pytest.mark.parametrize("how", ["", "CONCURRENTLY"])
def test_a_materialized_view(db, how):
    db.execute(PLAIN + "; CREATE MATERIALIZED VIEW m AS TABLE t; CREATE UNIQUE INDEX ON m (k)")
    start(db, "m")
    check(db, f"REFRESH MATERIALIZED VIEW {how} m", "m")


@pytest.mark.parametrize("opening, suspending, ending", [
    ("BEGIN", "PREPARE TRANSACTION 'change'", "COMMIT PREPARED 'change'"),
    ("BEGIN", "SELECT", "COMMIT")], ids=["prepared", "open"])
def test_a_change_that_was_under_way_when_the_table_was_read(db, opening, suspending, ending):
    db.execute(PLAIN)
    writer = db.connect()
    writer.execute(f"{opening}; INSERT INTO t VALUES (3, 'new'); {suspending}")
    start(db)
    writer.execute(ending)
    db.execute(EVENTS.format(round=1))
    db.sync()
    assert db.rows("SELECT round, label FROM v WHERE k = 3 ORDER BY 1") == [(0, None), (1, "new")]


def test_a_foreign_table(db):
    where = db.cluster.variables()
    db.execute(PLAIN + f""";
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER itself FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '{where["PGHOST"]}', port '{where["PGPORT"]}', dbname '{db.name}');
        CREATE USER MAPPING FOR CURRENT_USER SERVER itself OPTIONS (user '{SUPERUSER}');
        CREATE FOREIGN TABLE far (k int, label text) SERVER itself OPTIONS (table_name 't')""")
    start(db, "far")
    check(db, "UPDATE t SET label = 'new'", "far")

    # A table that cannot be read is no event's fault.
    db.execute("ALTER TABLE t RENAME TO gone")
    db.execute(EVENTS.format(round=2))
    with pytest.raises(psycopg.errors.FdwError, match="does not exist"):
        db.sync()
    db.execute("ALTER TABLE gone RENAME TO t")
    db.sync()
    assert db.value("SELECT sum(count) FROM v WHERE round = 2") == 2000


def test_a_table_that_is_refilled_while_the_worker_waits_for_it(db):
    db.execute("""
        CREATE TABLE t AS SELECT generate_series(1, 100000) AS k; CREATE INDEX ON t (k); ANALYZE t;
        CREATE STREAM s (k int);
        CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s JOIN t USING (k)""")
    db.sync()
    refill = db.connect(autocommit=False)
    refill.execute("TRUNCATE t; INSERT INTO t SELECT generate_series(1, 100000)")
    db.execute("INSERT INTO s VALUES (1)")
    wait_until(lambda: db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"
                                " AND relation = 't'::regclass"), "the worker to wait")
    refill.commit()
    db.sync()
    assert db.value("TABLE v") == 1


@pytest.mark.parametrize("index", ["", "CREATE INDEX ON t (k)"], ids=["scanned", "indexed"])
def test_one_key_with_very_many_matches(db, index):
    db.execute(f"CREATE TABLE t AS SELECT 1 AS k, n FROM generate_series(1, 100000) n; {index}")
    db.execute("CREATE STREAM s (k int);"
               "CREATE CONTINUOUS VIEW v AS SELECT count(*), sum(n) FROM s JOIN t USING (k)")
    db.execute("INSERT INTO s VALUES (1), (2), (1)")
    db.sync()
    assert db.rows("TABLE v") == [(200000, 100000 * 100001)]


@pytest.mark.parametrize("condition, join", [
    ("k IN (SELECT k FROM t WHERE label <> 'no')", "semi"),
    ("(k, round % 2) IN (SELECT k, max(length(label)) % 2 FROM t GROUP BY k)", "semi"),
    ("EXISTS (SELECT FROM t JOIN t u USING (label) WHERE u.k = s.k)", "semi"),
    ("NOT EXISTS (SELECT FROM t WHERE t.k = s.k AND label <> 'no')", "anti")])
def test_semi_and_anti_joins_use_a_hash_table(db, condition, join):
    db.execute(PLAIN + f""";
        INSERT INTO t VALUES (1, 'one'), (1, 'uno'), (2, 'no'), (NULL, 'null');
        CREATE STREAM s (round int, k int);
        CREATE CONTINUOUS VIEW v AS SELECT round, k, count(*) FROM s WHERE {condition} GROUP BY 1, 2
        """)
    assert any(line.startswith(f"{join} join") and "vectorized" in line
               for line, in db.rows("SELECT weir.explain('v')"))
    seen = []
    for round_, change in [(1, "SELECT"), (3, "SELECT"), (5, "INSERT INTO t VALUES (3, 'new')")]:
        db.execute(f"{change}; INSERT INTO s SELECT {round_}, nullif(i % 5, 4)"
                   " FROM generate_series(1, 2000) i")
        db.sync()
        seen.append(db.rows(f"SELECT k, count FROM v WHERE round = {round_} ORDER BY 1"))
        assert seen[-1] == db.rows(f"SELECT k, count(*) FROM s WHERE round = {round_}"
                                   f" AND {condition} GROUP BY 1 ORDER BY 1")
    assert seen[0] == seen[1] != seen[2]
