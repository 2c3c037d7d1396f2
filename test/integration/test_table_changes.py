"""changes() of a table."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from following import Followers, bag, logs, refused
from harness.cluster import Cluster, wait_until
from harness.database import Database

LONG = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i)"
PARTITIONED = """
    CREATE TABLE p (id int PRIMARY KEY, word text) PARTITION BY RANGE (id);
    CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (100);
    CREATE TABLE p2 (word text, id int NOT NULL) PARTITION BY HASH (id);
    CREATE TABLE p2a PARTITION OF p2 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE p2b PARTITION OF p2 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (100) TO (200)"""
FILL = "INSERT INTO p SELECT i, 'w' || i % 7 FROM generate_series(0, 199) i ON CONFLICT DO NOTHING"


def test_every_way_to_write(db: Database) -> None:
    db.execute("""
        CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE DOMAIN small AS int CHECK (VALUE < 100000);
        CREATE TABLE parent (id int PRIMARY KEY);
        INSERT INTO parent VALUES (1), (2);
        CREATE TABLE t (id small PRIMARY KEY, word text, m mood DEFAULT 'sad',
                        twice int GENERATED ALWAYS AS (id * 2) STORED,
                        up int DEFAULT 1 REFERENCES parent ON DELETE CASCADE)""")
    views = Followers()
    views.mirror(db, "v", "t", "id, word, m, twice, up")
    fill = "INSERT INTO t (id, word) SELECT i, 'w' FROM generate_series(1, 5000) i"
    db.psql("COPY t (id, word) FROM STDIN;\n9001\ta\n9002\t\\N\n\\.\n")
    views.after_each(
        db, fill, f"UPDATE t SET word = {LONG}, up = 2 WHERE id < 9",
        "UPDATE t SET id = -id, m = 'glad' WHERE id < 5", "DELETE FROM t WHERE id > 50",
        "INSERT INTO t VALUES (7, 'x'), (70, 'y') ON CONFLICT (id) DO UPDATE SET word = 'z'",
        """MERGE INTO t USING generate_series(45, 55) i ON id = i
           WHEN MATCHED AND i < 48 THEN DELETE WHEN MATCHED THEN UPDATE SET word = NULL
           WHEN NOT MATCHED THEN INSERT (id) VALUES (i)""",
        """BEGIN; DELETE FROM t WHERE id = 20; SAVEPOINT a; TRUNCATE t; ROLLBACK TO a;
           UPDATE t SET m = NULL WHERE id = 21; RELEASE a; COMMIT""",
        "BEGIN; DELETE FROM t; ROLLBACK", "DELETE FROM parent WHERE id = 2",
        "SET session_replication_role = replica; DELETE FROM t WHERE id = 22;"
        " RESET session_replication_role",
        "ALTER TABLE t DISABLE TRIGGER USER; DELETE FROM t WHERE id = 23;"
        " ALTER TABLE t ENABLE TRIGGER USER", "VACUUM FULL t",
        f"UPDATE t SET word = {LONG}; TRUNCATE t; {fill}", "TRUNCATE parent CASCADE")
    assert db.value("SELECT count(*) FROM weir.dead_letters") == 0


def test_from_now_on_and_in_order(db: Database) -> None:
    db.execute("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
    told = "SELECT string_agg(c.weir_diff || ':' || c.n, ' ') FROM changes(t) c"
    db.execute(f"CREATE CONTINUOUS VIEW first AS {told}")
    db.execute("UPDATE t SET n = 2")
    db.execute(f"CREATE CONTINUOUS VIEW second AS {told}")
    db.execute("UPDATE t SET n = 3; TRUNCATE t")
    db.sync()
    assert db.value("TABLE first") == "-1:1 1:2 -1:2 1:3 -1:3"
    assert db.value("TABLE second") == "-1:2 1:3 -1:3"
    db.execute("DROP VIEW first")
    assert logs(db) == 1
    db.execute("DROP VIEW second")
    db.execute(f"BEGIN; CREATE CONTINUOUS VIEW third AS {told}; INSERT INTO t VALUES (1); ROLLBACK")
    assert (logs(db), db.value("SELECT count(*) FROM pg_trigger")) == (0, 0)


def test_truncate_under_an_old_snapshot(db: Database) -> None:
    db.execute("CREATE TABLE t (n int)")
    views = Followers()
    views.mirror(db, "v", "t", "n")
    other = db.connect()
    other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.execute("INSERT INTO t VALUES (1)")
    other.execute("TRUNCATE t; COMMIT")
    views.compare(db)


def test_writers_that_overlap_the_first_follower(db: Database) -> None:
    db.execute("CREATE TABLE t (n int)")
    writer, creators = db.connect(), [db.connect(), db.connect()]
    writer.execute("BEGIN; INSERT INTO t VALUES (1)")
    with ThreadPoolExecutor() as pool:
        create = "CREATE CONTINUOUS VIEW v{} AS SELECT n FROM changes(t)"
        made = [pool.submit(each.execute, create.format(i)) for i, each in enumerate(creators)]
        wait_until(lambda: db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"
                                    " AND relation = 't'::regclass") == 2, "both to wait")
        writer.execute("COMMIT")
        for each in made:
            each.result()
    writer.execute("BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION 'overlap'")
    db.execute("COMMIT PREPARED 'overlap'")
    db.sync()
    assert (db.rows("TABLE v0 UNION ALL TABLE v1"), logs(db)) == ([(2,), (2,)], 1)


def test_forms(db: Database) -> None:
    db.execute("""
        CREATE SCHEMA other;
        CREATE TABLE other.t (id int, ts timestamptz, spare int);
        CREATE TABLE names (id int, name text);
        INSERT INTO names VALUES (1, 'one');
        CREATE STREAM s (id int)""")
    views = Followers()
    for number, (query, model) in enumerate([
        ("SELECT t.id, t.weir_diff FROM changes(other.t)", "SELECT id, 1 FROM other.t"),
        ("SELECT a, d FROM weir.changes(other.t) c (a, b, c, d)", "SELECT id, 1 FROM other.t"),
        ("SELECT name FROM names JOIN changes(other.t) USING (id)", "SELECT 'one'"),
        ("SELECT id FROM s UNION ALL SELECT id FROM changes(other.t)", "SELECT id FROM other.t"),
        ("SELECT count(*) FROM tumble(changes(other.t), '1 day') GROUP BY window_end", "SELECT 2"),
        ("SELECT window_end FROM tumble(changes(other.t), t.ts, '1 day')",
         "SELECT window_end FROM other.t, weir.tumble(ts, '1 day')"),
        ("SELECT sum(weir_diff) FROM sliding(s => changes(other.t), size => '1 h')", "SELECT 2"),
        ("WITH c AS (SELECT id FROM changes(other.t)) SELECT id FROM last_rows(c, 1)", "SELECT 2"),
    ]):
        views.add(db, f"v{number}", query, model)
    views.after_each(db, "INSERT INTO other.t VALUES (1, now()), (2, now())",
                     "ALTER TABLE other.t DROP spare")

    db.execute("CREATE FUNCTION changes(int) RETURNS SETOF int LANGUAGE sql AS 'SELECT -$1'")
    views.add(db, "own", "SELECT x FROM (SELECT id AS names FROM s) s, changes(names) x",
              "SELECT -id FROM s")
    views.models.pop("v3")
    views.after_each(db, "INSERT INTO s VALUES (4)")


def test_between_transforms(db: Database) -> None:
    db.execute("""
        CREATE TABLE t (n int); CREATE TABLE audit (n int);
        CREATE CONTINUOUS TRANSFORM note AS
          INSERT INTO audit SELECT n * weir_diff FROM changes(t)""")
    views = Followers()
    views.add(db, "v", "SELECT sum(n) FROM changes(audit)", "SELECT sum(n) FROM t")
    views.after_each(db, "INSERT INTO t VALUES (1), (2)", "UPDATE t SET n = n * 5")
    refused(db, "CREATE CONTINUOUS VIEW x AS SELECT * FROM changes(note)", "transform|neither")


def test_changing_the_table(db: Database) -> None:
    db.execute("CREATE TABLE t (gone int, id int, word text, other int)")
    views = Followers()
    views.mirror(db, "v", "t", "id, word")
    write = "INSERT INTO t (id, word) VALUES (1, 'a'), (2, 'b'); UPDATE t SET id = id + 1"
    db.execute("ALTER CONTINUOUS VIEW v PAUSE")
    for change in ["DROP gone", "ADD added text DEFAULT 'x'", "ALTER other TYPE text",
                   "DROP added, ADD added point", "RENAME other TO weir_diff", "ADD n serial"]:
        db.execute(f"{write}; ALTER TABLE t {change}; {write}")
    db.execute("""
        ALTER TABLE t RENAME id TO x; ALTER TABLE t RENAME word TO id; ALTER TABLE t RENAME TO u;
        CREATE SCHEMA other; ALTER TABLE u SET SCHEMA other; UPDATE other.u SET x = x + 1;
        ALTER TABLE other.u SET SCHEMA public; ALTER TABLE u RENAME TO t;
        ALTER TABLE t RENAME id TO word; ALTER TABLE t RENAME x TO id;
        BEGIN; SAVEPOINT a; ALTER TABLE t DROP n; ROLLBACK TO a; COMMIT""")
    views.after_each(db, "ALTER CONTINUOUS VIEW v RESUME", "TRUNCATE t")
    views.mirror(db, "w", "t", "n")
    views.after_each(db, write)
    refused(db, "ALTER TABLE t DROP word", "depend")
    db.execute("ALTER TABLE t DROP word CASCADE")
    del views.models["v"]
    views.after_each(db, "UPDATE t SET n = -n")
    refused(db, "DROP TABLE t", "depend")
    db.execute("DROP TABLE t CASCADE")
    assert logs(db) == 0


def test_partitions(db: Database) -> None:
    db.execute(PARTITIONED)
    views = Followers()
    views.mirror(db, "whole", "p", "id, word")
    views.mirror(db, "part", "p2", "id, word")
    views.after_each(
        db, FILL, "DELETE FROM p WHERE id % 3 = 0",
        "UPDATE p SET id = 198 - id + id % 3 WHERE id % 3 = 1 AND id < 150",
        "UPDATE p2a SET word = 'direct'", "TRUNCATE p1", "TRUNCATE p2", FILL, "TRUNCATE p", FILL,
        "ALTER TABLE p DETACH PARTITION p2", "DELETE FROM p2 WHERE id < 150",
        "ALTER TABLE p ATTACH PARTITION p2 FOR VALUES FROM (100) TO (200)", FILL,
        "CREATE TABLE p3 PARTITION OF p DEFAULT", f"INSERT INTO p VALUES (500, {LONG})",
        "DROP TABLE p3, p2b", "CREATE SCHEMA other; ALTER TABLE p1 SET SCHEMA other")
    refused(db, "ALTER TABLE p DETACH PARTITION p2 CONCURRENTLY", "concurrently")
    refused(db, "DROP SCHEMA other CASCADE", "records the changes of public.p")
    refused(db, "CREATE UNLOGGED TABLE p3 PARTITION OF p DEFAULT", "unlogged")
    refused(db, "ALTER TABLE p2a SET UNLOGGED", "unlogged")
    db.execute("DROP VIEW whole, part")
    assert (logs(db), db.value("SELECT count(*) FROM pg_trigger")) == (0, 0)


def test_refusals(db: Database) -> None:
    db.execute("""
        CREATE TABLE t (n int); CREATE TEMP TABLE fleeting (n int); CREATE UNLOGGED TABLE u (n int);
        CREATE TABLE parent (n int); CREATE TABLE child () INHERITS (parent);
        CREATE VIEW plain AS TABLE t; CREATE MATERIALIZED VIEW frozen AS TABLE t;
        CREATE STREAM s (n int); CREATE CONTINUOUS VIEW v AS SELECT * FROM changes(t)""")
    for argument, message in [
            ("fleeting", "temporary"), ("u", "unlogged"), ("parent", "inheritance"),
            ("plain", "neither"), ("frozen", "neither"), ("pg_class", "neither"),
            ("s", "is a stream"), ("missing", "does not exist"), ("'t'", "name of a relation"),
            ("t, t", "name of a relation")]:
        refused(db, f"CREATE CONTINUOUS VIEW x AS SELECT 1 FROM changes({argument})", message)
    for statement, message in [
            ("SELECT * FROM t, weir.changes()", "continuous query"),
            ("SELECT * FROM changes(t)", "continuous query"),
            ("CREATE VIEW x AS SELECT * FROM changes(v)", "continuous query"),
            ("CREATE TABLE x () INHERITS (t)", "inheritance"),
            ("ALTER TABLE u INHERIT t", "inheritance"), ("ALTER TABLE t SET UNLOGGED", "unlogged"),
            ("DROP TRIGGER _weir_t_changes ON t", "records the changes"),
            ("ALTER TABLE t DISABLE TRIGGER _weir_t_changes", "records the changes"),
            ('INSERT INTO weir_data."t_changes$stream" VALUES (1, 1)', "change log")]:
        refused(db, statement, message)
    db.execute("DROP EXTENSION pg_weir CASCADE; INSERT INTO t VALUES (1)")


def test_privileges(own_db: Database) -> None:
    db = own_db
    db.execute("""
        CREATE ROLE reader LOGIN; CREATE ROLE writer LOGIN; GRANT CREATE ON SCHEMA public TO reader;
        CREATE TABLE t (n int, secret text); GRANT INSERT, TRUNCATE ON t TO writer""")
    reader, writer = db.connect("reader"), db.connect("writer")

    def denied(statement: str, message: str = "permission denied") -> None:
        with pytest.raises(psycopg.Error, match=message):
            reader.execute(statement)

    create = "CREATE CONTINUOUS VIEW v AS SELECT weir_diff, 1 / n AS n FROM changes(t)"
    denied(create)
    db.execute("GRANT SELECT (n) ON t TO reader")
    denied("CREATE CONTINUOUS VIEW v AS SELECT * FROM changes(t)")
    reader.execute(create)
    denied('TABLE weir_data."t_changes$stream"')
    writer.execute("INSERT INTO t VALUES (1, 'x'); TRUNCATE t; INSERT INTO t VALUES (0, 'y')")
    db.sync()
    assert db.rows("TABLE v") == [(1, 1), (-1, 1)]
    assert reader.execute("SELECT event FROM weir.dead_letters").fetchall() == [(None,)]

    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY; INSERT INTO t VALUES (-1)")
    refused(db, "SELECT weir.sync()", "row-level security")
    denied(create.replace(" v ", " w "), "row-level security")
    db.execute("ALTER TABLE t OWNER TO reader")
    db.sync()
    assert db.value("SELECT count(*) FROM v") == 3


@pytest.mark.parametrize("way", ["plain", "parallel", "clean", "schema"])
def test_dump_and_restore(db: Database, tmp_path: Path, way: str) -> None:
    db.execute(PARTITIONED.replace(" PRIMARY KEY", ""))  # which --clean could not drop
    db.execute("CREATE TABLE t (gone int, n int, spare int)")
    views = Followers()
    views.mirror(db, "a", "p", "id, word")
    views.mirror(db, "b", "t", "n")
    views.add(db, "c", "SELECT word, count(*) FROM a GROUP BY word")
    views.add(db, "d", "SELECT count(*), max(word) FROM c")
    views.add(db, "e", "TABLE d")
    views.add(db, "f", "SELECT weir.combine(count) FROM c", "SELECT count(*) FROM a")
    work = (f"{FILL}; DELETE FROM p WHERE id % 5 = 0; UPDATE p SET word = word || id % 2;"
            " INSERT INTO t (n) VALUES (1), (2); UPDATE t SET n = n + 1")
    views.after_each(db, work)
    db.execute("ALTER CONTINUOUS VIEW b PAUSE; ALTER CONTINUOUS VIEW c PAUSE")
    db.execute(f"{work}; ALTER TABLE t DROP gone; {work}")
    db.sync()

    copy = Database.create(db.cluster, db.name + "_copy", extension=False)
    try:
        if way in ("plain", "schema"):
            flags = ["--schema-only"] if way == "schema" else []
            copy.psql(db.cluster.run("pg_dump", *flags, database=db.name))
        else:
            db.cluster.run("pg_dump", "-Fc", "-f", tmp_path / "dump", database=db.name)
            for flags in [["-j4"]] + [["--clean", "--if-exists"]] * (way == "clean"):
                db.cluster.run("pg_restore", "--exit-on-error", *flags, "-d", copy.name,
                               tmp_path / "dump")
        views.after_each(copy, "ALTER CONTINUOUS VIEW b RESUME; ALTER CONTINUOUS VIEW c RESUME",
                         work, "TRUNCATE p1, t", work)
        assert bag(copy, "TABLE c")
        copy.execute("DROP VIEW a, b CASCADE")
        assert (logs(copy), copy.value("SELECT count(*) FROM pg_trigger")) == (0, 0)
    finally:
        copy.drop()


def test_logical_replication(make_cluster: Callable[..., Cluster]) -> None:
    source = Database.create(make_cluster({"wal_level": "logical"}), "source", extension=False)
    db = Database.create(make_cluster(), "target")
    source.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, word text, long text);
        CREATE TABLE p (id int PRIMARY KEY, word text);
        INSERT INTO t SELECT i, 'w', {LONG} FROM generate_series(1, 20) i; {FILL};
        CREATE PUBLICATION everything FOR TABLE t, p""")
    db.execute(PARTITIONED + "; CREATE TABLE t (id int PRIMARY KEY, word text, long text)")
    views = Followers()
    views.mirror(db, "a", "t", "id, word, long")
    views.mirror(db, "b", "p", "id, word")
    server = source.cluster.variables()
    db.execute(f"CREATE SUBSCRIPTION feed CONNECTION 'host={server['PGHOST']} dbname=source"
               f" port={server['PGPORT']} user={server['PGUSER']}' PUBLICATION everything")
    for statement in ["SELECT", "UPDATE t SET word = 'x' WHERE id < 9; DELETE FROM t WHERE id > 15",
                      "DELETE FROM p WHERE id > 99; UPDATE p SET id = id + 100 WHERE id < 50",
                      "TRUNCATE t, p; INSERT INTO t VALUES (1)"]:
        source.execute(statement)
        wait_until(lambda: all(bag(db, q) == bag(source, q) for q in ("TABLE t", "TABLE p")),
                   "the tables to be replicated")
        views.compare(db)
    db.execute("DROP SUBSCRIPTION feed")
    source.disconnect()
    db.disconnect()
