"""CHECK PREFERRING: the table holds only unbeaten rows, however it is written."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import psycopg
import pytest

from harness.cluster import wait_until
from harness.database import Database
from refusals import assert_refused

COLUMNS = "id int, price int, stars int"
CHECK = "CHECK PREFERRING (price LOWEST AND stars HIGHEST) WITH DOMINATED"
CASCADE = f"""CREATE TABLE third (note text DEFAULT 'x', stars int, price int, id int);
              CREATE TABLE second ({COLUMNS}, {CHECK} PUSH INTO third);
              CREATE TABLE first ({COLUMNS}, CONSTRAINT best {CHECK} PUSH INTO public.second)"""


def ids(db, table):
    return [id for (id,) in db.rows(f"SELECT id FROM {table} ORDER BY id")]


def offers(seed, first, count):
    random = Random(seed)
    return [(id, random.randrange(60), random.randrange(30)) for id in range(first, first + count)]


def check_levels(db, rows):
    def best(among):
        return [row for row in among if not any(
            other[1:] != row[1:] and other[1] <= row[1] and other[2] >= row[2] for other in among)]
    first = best(rows)
    second = best([row for row in rows if row not in first])
    third = [row for row in rows if row not in first + second]
    assert [ids(db, name) for name in ("first", "second", "third")] == [
        sorted(row[0] for row in level) for level in (first, second, third)]


def insert(session, rows, target="first"):
    session.execute(f"INSERT INTO {target} VALUES " + ", ".join(map(str, rows)))


def test_insert_and_copy_cascade(db):
    db.execute(CASCADE)
    rows = offers(1, 0, 400)
    for row in rows[:40]:
        insert(db, [row])
    with db.session.transaction():
        insert(db, rows[40:60])
        insert(db, rows[60:100])
    with db.session.cursor().copy("COPY first FROM STDIN") as copy:
        for row in rows[100:]:
            copy.write_row(row)
    check_levels(db, rows)


def test_update_upsert_and_merge(db):
    db.execute(f"""CREATE TABLE t ({COLUMNS}, UNIQUE (id), {CHECK} DELETE);
                   INSERT INTO t SELECT i, i, i FROM generate_series(1, 6) i""")
    for statement, left in [
            ("UPDATE t SET stars = 2 WHERE id = 1", [1, 3, 4, 5, 6]),
            ("UPDATE t SET price = 9 WHERE id = 3", [1, 4, 5, 6]),
            ("INSERT INTO t VALUES (5) ON CONFLICT (id) DO UPDATE SET price = 4", [1, 5, 6]),
            ("MERGE INTO t USING (SELECT) s ON id = 6 WHEN MATCHED THEN UPDATE SET price = 2",
             [1, 6])]:
        db.execute(statement)
        assert ids(db, "t") == left


def test_added_to_a_filled_table_altered_and_dropped(db):
    db.execute(f"""CREATE TABLE t ({COLUMNS}); CREATE TABLE worse (LIKE t);
                   INSERT INTO t VALUES (1, 5, 1), (2, 7, 1), (3, 9, 2), (4, NULL, 2);
                   ALTER TABLE t ADD CONSTRAINT c CHECK PREFERRING (price AROUND 6.5 GROUPING stars)
                     WITH DOMINATED PUSH INTO worse""")
    assert (ids(db, "t"), ids(db, "worse")) == ([2, 3], [1, 4])
    db.execute("ALTER TABLE worse RENAME TO other; ALTER TABLE t ALTER price TYPE numeric")
    db.execute("INSERT INTO t VALUES (5, 6.4, 1)")
    assert (ids(db, "t"), ids(db, "other")) == ([3, 5], [1, 2, 4])
    with pytest.raises(psycopg.errors.DependentObjectsStillExist):
        db.execute("DROP TABLE other")
    db.execute("ALTER TABLE t DROP CONSTRAINT c; INSERT INTO t VALUES (6, 99, 1)")
    assert ids(db, "t") == [3, 5, 6]
    assert db.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 't'::regclass") == 0


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_a_writer_waits_for_the_one_before(db, level):
    db.execute(CASCADE)
    one, other = db.connect(), db.connect()
    other.execute(f"BEGIN ISOLATION LEVEL {level}; TABLE first")
    one.execute("BEGIN; INSERT INTO first VALUES (1, 5, 5), (2, 1, 1)")
    with ThreadPoolExecutor() as pool:
        done = pool.submit(other.execute, "INSERT INTO first VALUES (3, 4, 5), (4, 2, 1); COMMIT")
        wait_until(lambda: db.rows("SELECT FROM pg_locks WHERE NOT granted"), "it to wait")
        one.execute("COMMIT")
        done.result()
    assert (ids(db, "first"), ids(db, "second")) == ([2, 3], [1, 4])


def test_many_writers(db):
    db.execute(CASCADE)
    parts = [offers(seed, 100 * seed, 60) for seed in range(4)]

    def write(session, rows):
        for row in rows:
            insert(session, [row])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [db.connect() for _ in parts], parts))
    check_levels(db, sum(parts, []))


def test_as_a_transforms_target_followed_and_through_a_dump(db):
    db.execute(f"""{CASCADE}; CREATE STREAM s ({COLUMNS});
                   CREATE CONTINUOUS TRANSFORM t AS INSERT INTO first TABLE s;
                   CREATE CONTINUOUS VIEW size AS SELECT sum(weir_diff) FROM changes(first)""")
    rows = offers(2, 0, 300)
    insert(db, rows[:200], "s")
    db.sync()
    check_levels(db, rows[:200])
    restored = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    try:
        restored.psql(db.cluster.run("pg_dump", database=db.name))
        insert(restored, rows[200:], "s")
        restored.sync()
        check_levels(restored, rows)
        assert restored.value("TABLE size") == len(ids(restored, "first"))
    finally:
        restored.drop()


def test_rows_are_removed_as_the_owner(db):
    db.execute(f"""{CASCADE}; CREATE ROLE {db.name}_writer;
                   GRANT INSERT ON first TO {db.name}_writer;
                   ALTER TABLE first ENABLE ROW LEVEL SECURITY;
                   CREATE POLICY p ON first FOR INSERT WITH CHECK (true)""")
    db.execute(f"""SET ROLE {db.name}_writer;
                   INSERT INTO first VALUES (1, 2, 2), (2, 1, 2); RESET ROLE;
                   DROP OWNED BY {db.name}_writer; DROP ROLE {db.name}_writer""")
    assert (ids(db, "first"), ids(db, "second")) == ([2], [1])


def test_the_writer_does_not_choose_the_search_path(db):
    db.execute("""CREATE FUNCTION size(t text) RETURNS int IMMUTABLE LANGUAGE plpgsql
                    AS 'BEGIN RETURN length(t); END';
                  CREATE TABLE t (x text, CHECK PREFERRING (size(x) LOWEST) WITH DOMINATED DELETE);
                  CREATE SCHEMA mine; CREATE FUNCTION mine.length(text) RETURNS int RETURN 0;
                  SET search_path = mine, pg_catalog, public;
                  INSERT INTO t VALUES ('a'), ('bb')""")
    assert db.rows("TABLE t") == [("a",)]
    assert db.value("SHOW search_path") == "mine, pg_catalog, public"


def test_rows_that_a_trigger_adds_meanwhile(db):
    db.execute("""CREATE TABLE t (x int, CHECK PREFERRING (x LOWEST) WITH DOMINATED DELETE);
                  CREATE FUNCTION more() RETURNS trigger LANGUAGE plpgsql
                    AS 'BEGIN INSERT INTO t VALUES (NEW.x + 100); RETURN NEW; END';
                  CREATE TRIGGER more BEFORE INSERT ON t
                    FOR EACH ROW WHEN (NEW.x < 100) EXECUTE FUNCTION more();
                  INSERT INTO t VALUES (5), (3), (4), (7)""")
    assert db.rows("TABLE t") == [(3,)]


def test_a_dump_survives_a_target_that_no_longer_fits(db):
    db.execute(f"{CASCADE}; INSERT INTO first VALUES (1, 1, 1); ALTER TABLE first ADD more int")
    script = db.cluster.run("pg_dump", "--table=first", "--table=second", "--table=third",
                            database=db.name)
    db.execute("DROP TABLE first, second, third")
    db.psql(script)
    assert ids(db, "first") == [1]
    assert_refused(db, "INSERT INTO first VALUES (2, 2, 1)", "42703", '"more"')


@pytest.mark.parametrize("sqlstate, words, marked", [
    ("42P17", "third -> first -> second -> third",
     f"ALTER TABLE third ADD {CHECK} PUSH INTO ^first"),
    ("42P17", "t -> t", f"CREATE TABLE t ({COLUMNS}, {CHECK} PUSH INTO ^t)"),
    ("42P01", "nope", f"CREATE TABLE t ({COLUMNS}, {CHECK} PUSH INTO ^nope)"),
    ("42703", '"more"', f"CREATE TABLE t ({COLUMNS}, more int, {CHECK} PUSH INTO ^first)"),
    ("42883", "no order",
     "CREATE TABLE t (p point CHECK PREFERRING (^p LOWEST) WITH DOMINATED DELETE)"),
    ("42P17", "immutable",
     "CREATE TABLE t (a date, CHECK PREFERRING (a AROUND current_date) WITH DOMINATED DELETE)"),
    ("42601", "syntax", "CREATE TABLE t (a int, CHECK PREFERRING (a LOWEST)^)"),
    ("42804", '"id"', f"CREATE TABLE t (id text, price int, stars int, {CHECK} PUSH INTO ^first)"),
    ("42P16", "temporary",
     f"CREATE TEMP TABLE t (LIKE third); ALTER TABLE third ADD {CHECK} PUSH INTO ^t"),
    ("0A000", "cycle", f"""CREATE STREAM s ({COLUMNS}, note text);
       ALTER TABLE third ADD {CHECK} PUSH INTO s;
       CREATE CONTINUOUS TRANSFORM t AS INSERT INTO first SELECT id FROM s"""),
    ("0A000", "cycle", f"""CREATE STREAM s ({COLUMNS}, note text);
       CREATE CONTINUOUS TRANSFORM t AS INSERT INTO first SELECT id FROM s;
       ALTER TABLE third ADD {CHECK} PUSH INTO s"""),
    ("23514", "could not be removed", f"""CREATE TABLE t ({COLUMNS}, {CHECK} DELETE);
       CREATE RULE r AS ON DELETE TO t DO INSTEAD NOTHING;
       INSERT INTO t VALUES (1, 1, 1), (2, 2, 1)"""),
    ("42710", "only one", f"ALTER TABLE first ADD {CHECK} DELETE"),
    ("0A000", '"t"', f"CREATE TABLE t ({COLUMNS}, {CHECK} DELETE) PARTITION BY HASH (id)"),
    ("0A000", '"t"', "CREATE TABLE t () INHERITS (first)"),
    ("0A000", '"first"', "CREATE TABLE t (id int); ALTER TABLE first INHERIT t"),
    ("0A000", '"s"', f"CREATE STREAM s ({COLUMNS}, {CHECK} DELETE)")])
def test_refusals(db, sqlstate, words, marked):
    db.execute(CASCADE)
    assert_refused(db, marked, sqlstate, words)
