"""A transform does to its target what one INSERT for each row would do."""

from collections.abc import Callable

import psycopg
import pytest

from harness.cluster import Cluster, wait_until
from harness.database import Database

EVENTS = ("SELECT i, CASE WHEN i % 1999 > 0 THEN i * 7 % 50 END, (i * 13 % 700 - 1)::text"
          " FROM generate_series(1, 4500) i")
PLAIN = "SELECT id, k, v::int FROM {s}"
UPSERT = "CREATE TABLE {t} (id int, k int PRIMARY KEY, v int CHECK (v >= 0))"
BEFORE = """; CREATE FUNCTION {t}_f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF new.v = 5 THEN RAISE 'five'; ELSIF new.v = 6 THEN RETURN NULL; END IF;
    new.k := new.k / 2; RETURN new; END $$;
    CREATE TRIGGER f BEFORE INSERT OR UPDATE ON {t} FOR EACH ROW EXECUTE FUNCTION {t}_f()"""

# The target, and what follows INSERT INTO and its name.
CASES = {
    "casts and defaults": (
        "CREATE TABLE {t} (gone int, id bigint, note text DEFAULT 'x', k numeric(3, 1) NOT NULL,"
        " v varchar(3), twice bigint GENERATED ALWAYS AS (id * 2) STORED, day date, a int[]);"
        " ALTER TABLE {t} DROP gone",
        "(id, k, v, day, a[1], a[2]) SELECT id, k, v, '2024-02-29', id, NULL FROM {s}"),
    "unique": ("CREATE TABLE {t} (id int CHECK (id < 4000 OR v > 9), k int, v int,"
               " UNIQUE (v, k) DEFERRABLE INITIALLY DEFERRED)", PLAIN + " WHERE id < 720"),
    "foreign key": (
        "CREATE TABLE {t}_keys (v int PRIMARY KEY); INSERT INTO {t}_keys"
        " SELECT generate_series(0, 999); CREATE TABLE {t} (id int, k int,"
        " v int REFERENCES {t}_keys DEFERRABLE INITIALLY DEFERRED)", PLAIN),
    "partitions": (
        "CREATE TABLE {t} (id int, k int, v int) PARTITION BY RANGE (v);"
        " CREATE TABLE {t}_a PARTITION OF {t} FOR VALUES FROM (0) TO (300);"
        " CREATE TABLE {t}_b (v int, k int NOT NULL, id int);"
        " ALTER TABLE {t} ATTACH PARTITION {t}_b FOR VALUES FROM (300) TO (700)", PLAIN),
    "before trigger": ("CREATE TABLE {t} (id int, k int, v int)" + BEFORE, PLAIN),
    "stream": ("CREATE STREAM {t} (id int, k int NOT NULL, v text, note text DEFAULT 'x')",
               "SELECT id, k, v FROM {s} WHERE id % 3 > 0"),
    "checked stream": ("CREATE STREAM {t} (id bigint, k int, v int CHECK (v >= 0))", PLAIN),
    "do nothing": (UPSERT, PLAIN + " ON CONFLICT DO NOTHING"),
    "last wins": (UPSERT, PLAIN + " ON CONFLICT (k) DO UPDATE SET v = excluded.v"),
    "running sum": (
        UPSERT + "; ALTER TABLE {t} ADD CHECK (v % 997 > 0)",
        "AS old " + PLAIN + " ON CONFLICT ON CONSTRAINT {t}_pkey"
        " DO UPDATE SET (id, v) = (excluded.id, old.v + excluded.v) WHERE excluded.id % 7 > 0"),
    "upsert that changes keys": (
        "CREATE TABLE {t}_keys AS SELECT generate_series(0, 9) AS n; ALTER TABLE {t}_keys"
        " ADD UNIQUE (n); CREATE TABLE {t} (id int, k int PRIMARY KEY, v int, note text,"
        " u int UNIQUE, f int REFERENCES {t}_keys (n), g int GENERATED ALWAYS AS (v + 1) STORED)",
        PLAIN + " ON CONFLICT (k) DO UPDATE SET v = {t}.v + excluded.v,"
        " note = right(concat({t}.note, md5(excluded.id::text)), 2500),"
        " k = {t}.k + CASE WHEN excluded.id % 101 = 0 THEN 100 ELSE 0 END,"
        " u = CASE WHEN excluded.id % 53 = 0 THEN excluded.v % 90 ELSE {t}.u END,"
        " f = CASE WHEN excluded.id % 59 = 0 THEN excluded.v % 11 ELSE {t}.f END"),
    "upsert on a partial index of an expression": (
        "CREATE TABLE {t} (id int, k int, v int CHECK (v >= 0), n int DEFAULT 1);"
        " CREATE UNIQUE INDEX ON {t} ((k / 3)) WHERE v > 0",
        "SELECT id, k, v::int % 3 FROM {s} ON CONFLICT ((k / 3)) WHERE v > 0"
        " DO UPDATE SET n = {t}.n + 1, id = excluded.id, v = ({t}.n % 40 > 0)::int * {t}.v"),
    "upsert with a trigger": (
        UPSERT + BEFORE, PLAIN + " ON CONFLICT (k) DO UPDATE SET v = {t}.v % 99 + excluded.v"),
    "upsert with a subquery": (
        UPSERT, PLAIN + " WHERE id % 7 = 0"
        " ON CONFLICT (k) DO UPDATE SET v = (SELECT max(v) + 1 FROM {t})"),
    "upsert into partitions": (
        "CREATE TABLE {t} (id int, k int PRIMARY KEY, v int) PARTITION BY HASH (k);"
        " CREATE TABLE {t}_a PARTITION OF {t} FOR VALUES WITH (MODULUS 2, REMAINDER 0);"
        " CREATE TABLE {t}_b PARTITION OF {t} FOR VALUES WITH (MODULUS 4, REMAINDER 1);"
        " CREATE TABLE {t}_c (v int, k int NOT NULL, id int);"
        " ALTER TABLE {t}_a ADD CHECK (v <> 13);"
        " ALTER TABLE {t} ATTACH PARTITION {t}_c FOR VALUES WITH (MODULUS 4, REMAINDER 3)",
        PLAIN + " ON CONFLICT (k) DO UPDATE SET v = {t}.v + excluded.v"),
}


@pytest.fixture
def source(db: Database) -> Database:
    db.execute("CREATE STREAM s (id int, k int, v text)")
    return db


def letters(db: Database) -> list[tuple[object, ...]]:
    return db.rows("SELECT event FROM weir.dead_letters ORDER BY recorded_at")


@pytest.mark.parametrize("case, followed", [
    *((case, False) for case in CASES),
    ("running sum", True), ("upsert that changes keys", True), ("upsert into partitions", True)])
def test_as_one_insert_for_each_event(source: Database, case: str, followed: bool) -> None:
    db = source
    target, insert = CASES[case]
    for name in ("ours", "plain"):
        db.execute(target.format(t=name))
        if followed:
            db.execute(f"SELECT weir.subscribe('{name}', '{name}')")
    db.execute("CREATE CONTINUOUS TRANSFORM t AS INSERT INTO ours "
               + insert.format(t="ours", s="s"))
    db.execute(f"INSERT INTO s {EVENTS}; CREATE TABLE failed (id int)")
    db.execute(f"""DO $$ DECLARE e s; BEGIN SET CONSTRAINTS ALL IMMEDIATE; FOR e IN TABLE s LOOP
        BEGIN INSERT INTO plain {insert.format(t="plain", s="(SELECT e.*) s")};
        EXCEPTION WHEN OTHERS THEN INSERT INTO failed VALUES (e.id); END; END LOOP; END $$"""
               .replace("$$ DECLARE", "$$ #variable_conflict use_column\nDECLARE"))
    db.sync()
    expected = db.rows("SELECT r::text FROM plain r ORDER BY 1")
    assert len(expected) > 20 and db.value("SELECT count(*) FROM failed") > 0
    assert db.rows("SELECT r::text FROM ours r ORDER BY 1") == expected
    assert (db.rows("SELECT (event ->> 'id')::int FROM weir.dead_letters ORDER BY 1")
            == db.rows("TABLE failed ORDER BY 1"))
    if followed:
        changes = "SELECT diff, md5(data::text) FROM weir.poll(%s, 10000)"
        expected = db.rows(changes, ["plain"])
        assert len(expected) > 2000 and db.rows(changes, ["ours"]) == expected


@pytest.mark.parametrize("memory", ["1MB", "64MB"])
def test_hot_keys_leave_few_versions(make_cluster: Callable[..., Cluster], memory: str) -> None:
    db = Database.create(make_cluster({"weir.state_memory": memory}), "test")
    db.execute("""CREATE STREAM s (k int, n int);
        CREATE TABLE sums (k int PRIMARY KEY, n bigint CHECK (n > 0), pad char(200) DEFAULT '')
          PARTITION BY RANGE (k);
        CREATE TABLE low PARTITION OF sums FOR VALUES FROM (0) TO (2);
        CREATE TABLE high PARTITION OF sums DEFAULT;
        CREATE CONTINUOUS VIEW total AS SELECT sum(weir_diff * n) FROM changes(low);
        CREATE CONTINUOUS TRANSFORM t AS INSERT INTO sums TABLE s
          ON CONFLICT (k) DO UPDATE SET n = sums.n + excluded.n;
        INSERT INTO s SELECT CASE WHEN i % 5 = 0 THEN i / 10 ELSE i % 3 END, abs(i - 30000)
          FROM generate_series(1, 50000) i""")
    db.sync()
    assert (db.rows("SELECT k, n FROM sums ORDER BY k")
            == db.rows("SELECT k, sum(n) FROM s GROUP BY k ORDER BY k"))
    assert db.rows("TABLE total") == db.rows("SELECT sum(n) FROM low")
    assert len(letters(db)) == 1
    assert db.value("SELECT pg_relation_size('low') + pg_relation_size('high')") < 5000 * 3 * 260
    db.disconnect()


def test_an_old_snapshot_does_not_lengthen_the_way_to_a_hot_key(own_db: Database) -> None:
    db = own_db
    db.execute("""CREATE STREAM s (k int); CREATE TABLE sums (k int PRIMARY KEY, n int);
        CREATE CONTINUOUS TRANSFORM t AS INSERT INTO sums SELECT k, 1 FROM s
          ON CONFLICT (k) DO UPDATE SET n = sums.n + 1""")
    db.connect().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE sums")
    for _ in range(100):
        db.execute("INSERT INTO s VALUES (1), (2)")
        db.sync()
    # Stopping the worker makes it report.
    db.execute("SELECT pg_terminate_backend(pid, 10000) FROM weir.workers")
    assert 0 < db.value("SELECT pg_stat_get_numscans('sums_pkey'::regclass)") < 20
    assert db.rows("TABLE sums ORDER BY k") == [(1, 100), (2, 100)]


@pytest.mark.parametrize("change", [
    "UPDATE sums SET n = n + 10", "UPDATE sums SET k = k + 1", "DELETE FROM sums WHERE k = 1",
    "TRUNCATE sums", "VACUUM FULL sums", "CLUSTER sums USING sums_pkey"])
def test_an_upsert_sees_what_others_did_to_its_rows(source: Database, change: str) -> None:
    db = source
    upsert = ("INSERT INTO {} AS old SELECT k, id FROM {}"
              " ON CONFLICT (k) DO UPDATE SET n = old.n * 2 + excluded.n")
    events = "(VALUES (1, 5), (2, 3), (3, 1)) e (id, k)"
    for table in ("sums", "plain_sums"):
        db.execute(f"CREATE TABLE {table} (k int PRIMARY KEY, n bigint)")
    db.execute("CREATE CONTINUOUS TRANSFORM t AS " + upsert.format("sums", "s"))
    for turn in range(6):
        db.execute(f"INSERT INTO s SELECT * FROM {events}")
        db.execute(upsert.format("plain_sums", events))
        db.sync()
        if turn == 2:
            for statement in (change, "VACUUM sums"):
                db.execute(statement)
                db.execute(statement.replace("sums", "plain_sums"))
    assert db.rows("TABLE sums ORDER BY k") == db.rows("TABLE plain_sums ORDER BY k")


def test_two_upserts_share_a_table(source: Database) -> None:
    db = source
    db.execute("CREATE TABLE sums (k int PRIMARY KEY, n bigint)")
    for name, value in (("a", "id"), ("b", "1")):
        db.execute(f"CREATE CONTINUOUS TRANSFORM {name} AS INSERT INTO sums SELECT id % 900,"
                   f" {value} FROM s ON CONFLICT (k) DO UPDATE SET n = sums.n + excluded.n")
    logged = len(db.cluster.log())
    db.execute(f"INSERT INTO s {EVENTS}")
    db.sync()
    assert "has failed" not in db.cluster.log()[logged:]
    assert (db.rows("TABLE sums ORDER BY k")
            == db.rows("SELECT id % 900, sum(id + 1) FROM s GROUP BY 1 ORDER BY 1"))
    assert letters(db) == []


def test_rows_keep_the_order_of_their_events(source: Database) -> None:
    db = source
    db.execute("CREATE STREAM other (id int);"
               " CREATE TABLE log (n int GENERATED ALWAYS AS IDENTITY, id int, branch int)")
    db.execute("CREATE CONTINUOUS TRANSFORM t AS INSERT INTO log (id, branch)"
               " SELECT id, 1 FROM s WHERE k % 2 = 0 UNION ALL SELECT id, 2 FROM s WHERE k % 3 = 0"
               " UNION ALL SELECT id, 3 FROM other")
    db.execute(f"INSERT INTO other VALUES (0); INSERT INTO s {EVENTS};"
               " INSERT INTO other VALUES (9999)")
    db.sync()
    rows = db.rows("SELECT id, branch FROM log ORDER BY n")
    assert rows == sorted(rows) and len(rows) == 2 + db.value(
        "SELECT count(*) FILTER (WHERE k % 2 = 0) + count(*) FILTER (WHERE k % 3 = 0) FROM s")


def test_triggers_cause_actions(source: Database) -> None:
    db = source
    db.execute("""CREATE TABLE alerts (id int); CREATE STREAM counts (n bigint);
        CREATE CONTINUOUS VIEW total AS SELECT sum(n) FROM counts;
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS
          $$ BEGIN PERFORM pg_notify('alerts', new.id::text); RETURN NULL; END $$;
        CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS
          $$ BEGIN INSERT INTO counts SELECT count(*) FROM added; RETURN NULL; END $$;
        CREATE TRIGGER tell AFTER INSERT ON alerts FOR EACH ROW WHEN (new.id % 2000 = 0)
          EXECUTE FUNCTION tell();
        CREATE TRIGGER tally AFTER INSERT ON alerts REFERENCING NEW TABLE AS added
          EXECUTE FUNCTION tally();
        CREATE CONTINUOUS TRANSFORM t AS INSERT INTO alerts SELECT id FROM s; LISTEN alerts""")
    heard: list[str] = []
    db.session.add_notify_handler(lambda notice: heard.append(notice.payload))
    db.execute(f"INSERT INTO s {EVENTS}")
    db.sync()
    assert db.value("TABLE total") == 4500
    wait_until(lambda: db.rows("SELECT") and heard == ["2000", "4000"], "the notifications")


def test_the_owner_needs_privileges_and_meets_policies(source: Database) -> None:
    db, role = source, f"{source.name}_owner"
    db.execute(f"""CREATE ROLE {role}; GRANT SELECT ON s TO {role};
        GRANT CREATE ON SCHEMA public TO {role};
        CREATE TABLE log (id int, who name DEFAULT current_user);
        ALTER TABLE log ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON log USING (id % 2 = 1)""")
    create = "CREATE CONTINUOUS TRANSFORM t AS INSERT INTO log (id) SELECT id FROM s"
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="table log"):
        db.execute(f"SET ROLE {role}; {create}")
    db.execute(f"GRANT INSERT (id) ON log TO {role}; SET ROLE {role}; {create}; RESET ROLE")
    db.execute("INSERT INTO s VALUES (1), (2), (3)")
    db.sync()
    assert db.rows("TABLE log") == [(1, role), (3, role)]
    assert letters(db) == [({"id": 2, "k": None, "v": None},)]

    db.execute(f"REVOKE INSERT (id) ON log FROM {role}; INSERT INTO s VALUES (4)")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="transform public.t has failed"):
        db.sync()
    db.execute("ALTER CONTINUOUS TRANSFORM t OWNER TO postgres")
    db.sync()
    assert db.rows("TABLE log OFFSET 2") == [(4, "postgres")]


def test_the_target_can_change(source: Database) -> None:
    db = source
    db.execute("CREATE STREAM a (id int); CREATE CONTINUOUS TRANSFORM t AS"
               " INSERT INTO a SELECT id FROM s")
    for n, change in enumerate(["ADD m int DEFAULT 7", "ADD CHECK (id <> 2)", "RENAME id TO n"]):
        db.execute(f"INSERT INTO s VALUES ({n})")
        db.sync()
        db.execute(f"ALTER STREAM a {change}")
    db.execute("ALTER STREAM a ALTER m SET DEFAULT 8; INSERT INTO s VALUES (3)")
    db.sync()
    assert db.rows("SELECT n, m FROM a") == [(0, 7), (1, 7), (3, 8)]


def test_a_rejected_event_is_retried_through_the_select(source: Database) -> None:
    db = source
    db.execute("CREATE TABLE log (n int CHECK (n > 0));"
               " CREATE CONTINUOUS TRANSFORM t AS INSERT INTO log SELECT id FROM s;"
               " INSERT INTO s VALUES (1), (-2), (3)")
    db.sync()
    db.execute("CREATE OR REPLACE CONTINUOUS TRANSFORM t AS INSERT INTO log SELECT abs(id) FROM s")
    assert db.value("SELECT weir.retry('t')") == 1
    db.sync()
    assert db.rows("TABLE log") == [(1,), (3,), (2,)] and letters(db) == []


@pytest.fixture
def windows(db: Database) -> Database:
    db.execute("""CREATE STREAM e (ts timestamptz, k text) WITH (event_time = ts);
        CREATE TABLE counts (k text, n int CONSTRAINT few CHECK (n < 2));
        CREATE CONTINUOUS TRANSFORM t WITH (emit = 'final') AS INSERT INTO counts
          SELECT k, count(*) FROM tumble(e, '1 hour') GROUP BY k, window_start;
        INSERT INTO e SELECT '2024-01-01', unnest('{a,b,b,c,NULL,NULL}'::text[])""")
    db.sync()
    return db


def test_a_rejected_window_is_kept_and_retried(windows: Database) -> None:
    db = windows
    db.execute("SELECT weir.advance('e', '2024-01-02')")
    for _ in range(2):
        db.sync()
        assert db.rows("TABLE counts ORDER BY k") == [("a", 1), ("c", 1)]
        assert db.rows("SELECT stream::text, reason, event FROM weir.dead_letters"
                       " ORDER BY event ->> 'k'") == [
            ("e", "error", {"k": "b", "n": 2}), ("e", "error", {"k": None, "n": 2})]
        assert db.value("SELECT weir.retry('t')") == 2
    db.sync()
    db.execute("ALTER TABLE counts DROP CONSTRAINT few; SELECT weir.retry('t')")
    db.sync()
    assert db.rows("TABLE counts ORDER BY k") == [("a", 1), ("b", 2), ("c", 1), (None, 2)]
    assert letters(db) == []


def test_a_rejected_window_can_pause(windows: Database) -> None:
    db = windows
    db.execute("ALTER CONTINUOUS TRANSFORM t SET (on_error = 'pause');"
               " SELECT weir.advance('e', '2024-01-02')")
    db.sync()
    assert db.rows("SELECT state, last_error ~ 'few' FROM weir.queries") == [("paused", True)]
    db.execute("ALTER TABLE counts DROP CONSTRAINT few; ALTER CONTINUOUS TRANSFORM t RESUME")
    db.sync()
    assert db.rows("TABLE counts ORDER BY k") == [("a", 1), ("b", 2), ("c", 1), (None, 2)]


def test_a_rejected_event_can_pause(source: Database) -> None:
    db = source
    db.execute("CREATE TABLE log (id int CONSTRAINT c CHECK (id <> 3))")
    for values in ("(1)", "(2), (3)", "(4)"):
        db.execute(f"INSERT INTO s VALUES {values}")
    db.execute("CREATE CONTINUOUS TRANSFORM t WITH (on_error = 'pause') AS"
               " INSERT INTO log SELECT id FROM s")
    db.sync()
    assert db.rows("TABLE log") == [(1,)]
    db.execute("ALTER TABLE log DROP CONSTRAINT c; ALTER CONTINUOUS TRANSFORM t RESUME")
    db.sync()
    assert db.rows("TABLE log") == [(1,), (2,), (3,), (4,)]


def test_a_rejected_row_takes_no_other_of_its_event(source: Database) -> None:
    db = source
    db.execute("""CREATE TABLE steps AS SELECT generate_series(1, 3) AS n;
        CREATE TABLE log (n int CHECK (n <> 22));
        CREATE CONTINUOUS TRANSFORM t AS INSERT INTO log SELECT id + n FROM s, steps
          WHERE 100 / id > 0;
        INSERT INTO s VALUES (10), (0), (20)""")
    db.sync()
    assert db.value("SELECT array_agg(n) FROM log") == [11, 12, 13, 21, 23]
    assert len(letters(db)) == 2 and ({"n": 22},) in letters(db)


@pytest.mark.parametrize("lock", ["UPDATE latest SET v = 10", "LOCK latest IN SHARE MODE"])
def test_a_lock_is_waited_for(source: Database, lock: str) -> None:
    db = source
    db.execute("""CREATE TABLE latest (k int PRIMARY KEY, v int); INSERT INTO latest VALUES (1, 0);
        CREATE CONTINUOUS TRANSFORM t AS INSERT INTO latest SELECT k, id FROM s
          ON CONFLICT (k) DO UPDATE SET v = latest.v + excluded.v""")
    holder = db.connect(autocommit=False)
    holder.execute(lock)
    db.execute("INSERT INTO s VALUES (1, 2), (2, 1), (3, 2), (4, 1)")
    with pytest.raises(psycopg.errors.QueryCanceled):
        db.sync("0.4 s")
    holder.commit()
    db.sync()
    assert db.rows("TABLE latest ORDER BY k") == [(1, 16 if "UPDATE" in lock else 6), (2, 4)]
    assert letters(db) == []
