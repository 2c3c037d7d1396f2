"""Dumps of a busy database, and restores in parts, to other servers and to the wrong place."""

import pytest

import features
import stream_load
from fail_points import stalled
from harness.collations import has_icu
from harness.database import Database
from harness.project import HarnessError
from under_load import check_goes_on, writers

SMALL = """CREATE STREAM s (word text);
           CREATE CONTINUOUS VIEW v AS SELECT word, count(*) FROM s GROUP BY word"""


@pytest.fixture
def target(db):
    database = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    yield database
    database.drop()


def dump(db, *options):
    return db.cluster.run("pg_dump", *options, database=db.name)


def restore(db, *options):
    db.cluster.run("pg_restore", "--exit-on-error", "--dbname", db.name, *options)


def test_under_load(db, target, tmp_path):
    stream_load.create(db)
    db.execute(stream_load.write(2100))
    db.sync()
    db.execute(stream_load.poll(100))
    with writers(db):
        script = dump(db)
        dump(db, "--format=directory", "--jobs=3", "--no-sync", "--file", tmp_path / "dump")
    target.psql(script)
    check_goes_on(target)
    restore(target, "--clean", "--jobs=3", tmp_path / "dump")
    check_goes_on(target)
    stream_load.check(db)


def test_every_kind_of_query_goes_on(db, target):
    db.execute(f"{features.SOURCES}; CREATE FUNCTION seen(n int) RETURNS int RETURN n")
    features.create_queries(db.session)
    features.write_events(db.session, 0)
    db.sync()
    target.psql(dump(db))
    for each in (db, target):
        features.write_events(each.session, 1)
        each.sync()
    assert features.results(target.session) == features.results(db.session)


def test_no_owner_on_a_server_without_the_roles(make_cluster, target, tmp_path):
    db = Database.create(make_cluster(), "source")
    db.execute("CREATE ROLE absent; GRANT CREATE ON SCHEMA public TO absent;"
               "GRANT USAGE ON FOREIGN SERVER weir TO absent; SET ROLE absent")
    stream_load.create(db)
    db.execute(stream_load.write(500))
    dump(db, "--format=custom", "--file", tmp_path / "dump")
    for section in ("pre-data", "data", "post-data"):
        restore(target, "--no-owner", "--no-privileges", f"--section={section}", tmp_path / "dump")
    assert target.rows("SELECT name, owner::text FROM weir.subscriptions") == [
        ("receiver", "postgres")]
    check_goes_on(target)


def test_into_a_database_that_was_emptied(db):
    db.execute(f"{SMALL}; INSERT INTO s VALUES ('dumped')")
    script = dump(db)
    db.execute("INSERT INTO s VALUES ('lost')")
    db.sync()
    db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    db.psql(script)
    db.execute("INSERT INTO s VALUES ('new')")
    db.sync()
    assert db.rows("TABLE v ORDER BY 1") == [("dumped", 1), ("new", 1)]


def held_up_worker(db, point):
    return stalled(db, point, lambda: db.execute("ALTER STREAM s OWNER TO CURRENT_USER"))


def check_one_more_counts_once(db):
    db.execute("INSERT INTO s VALUES ('new')")
    db.sync()
    assert db.rows("TABLE s") == [("dumped",), ("new",)]
    assert db.rows("TABLE v ORDER BY 1") == [("dumped", 1), ("new", 1)]


@pytest.mark.parametrize("point", ["tick_begun", "streams_listed"])
def test_a_restore_that_ends_while_the_worker_is_held_up(db, target, tmp_path, point):
    db.execute(f"{SMALL}; INSERT INTO s VALUES ('dumped')")
    db.sync()
    dump(db, "--format=custom", "--file", tmp_path / "dump")
    restore(target, "--section=pre-data", tmp_path / "dump")
    with held_up_worker(target, point):
        restore(target, "--section=data", "--section=post-data", tmp_path / "dump")
    check_one_more_counts_once(target)


@pytest.mark.parametrize("point", ["tick_begun", "streams_listed"])
@pytest.mark.parametrize("option", ["--jobs=1", "--single-transaction"])
def test_a_database_that_is_replaced_while_the_worker_is_held_up(db, tmp_path, option, point):
    db.execute(f"{SMALL}; INSERT INTO s VALUES ('dumped')")
    db.sync()
    dump(db, "--format=custom", "--file", tmp_path / "dump")
    db.execute("INSERT INTO s VALUES ('replaced')")
    with held_up_worker(db, point):
        restore(db, "--clean", option, tmp_path / "dump")
    check_one_more_counts_once(db)


def test_over_the_running_original_by_mistake(own_db):
    db = own_db
    db.execute(f"""{SMALL}; CREATE CONTINUOUS VIEW kept AS
                              SELECT word, array_agg(word ORDER BY word) FROM s GROUP BY word""")
    scripts = []
    for word, options in (("first", []), ("second", ["--inserts"])):
        scripts.append(dump(db, "--data-only", *options))
        db.execute(f"INSERT INTO s VALUES ('{word}')")
        db.sync()
    for script in scripts:
        with pytest.raises(HarnessError, match="whose streams are in use"):
            db.psql(script)
    # Unless it is told to stop, psql goes on, and comes to the sequences.
    for script in reversed(scripts):
        db.cluster.run("psql", "--no-psqlrc", database=db.name, stdin=script)
    db.disconnect()
    db.cluster.restart()
    db.execute("INSERT INTO s VALUES ('third')")
    db.sync()
    words = ("first", "second", "third")
    assert db.rows("TABLE v ORDER BY 1") == [(word, 1) for word in words]
    assert db.rows("TABLE kept ORDER BY 1") == [(word, [word]) for word in words]


def test_data_after_a_restored_schema_is_refused(db, target):
    db.execute(f"{SMALL}; INSERT INTO s VALUES ('word')")
    target.psql(dump(db, "--schema-only"))
    with pytest.raises(HarnessError, match="even one with --schema-only"):
        target.psql(dump(db, "--data-only"))


def test_rows_loaded_into_a_followed_table_count(db):
    """A dump's script turns check_function_bodies off, and so does many a migration."""
    db.execute("CREATE TABLE t (n int); INSERT INTO t VALUES (1);"
               "CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM changes(t)")
    db.psql(dump(db, "--data-only", "--disable-triggers", "--table=t"))
    db.sync()
    assert db.value("TABLE v") == 1


def test_another_encoding_takes_only_the_schema(db):
    db.execute(f"{SMALL}; INSERT INTO s VALUES ('déjà')")
    db.sync()
    for name in ("whole", "schema"):
        db.execute(f"CREATE DATABASE {db.name}_{name} TEMPLATE template0"
                   " ENCODING LATIN1 LOCALE 'C'")
    whole, schema = (Database(db.cluster, f"{db.name}_{name}") for name in ("whole", "schema"))
    with pytest.raises(HarnessError, match="encoding UTF8, not LATIN1"):
        whole.psql(dump(db))
    with pytest.raises(HarnessError, match="encoding UTF8, not LATIN1"):
        whole.psql("TABLE s")
    schema.psql(dump(db, "--schema-only"))
    schema.execute("INSERT INTO s VALUES ('déjà')")
    schema.sync()
    assert schema.rows("TABLE v") == [("déjà", 1)]
    whole.drop()
    schema.drop()


ORDERING = {
    "latest": "SELECT max(word) FROM s",
    "first": "SELECT word FROM s ORDER BY word LIMIT 2",
    "listed": "SELECT string_agg(DISTINCT word, '') FROM s",
    "ranked": """SELECT word FROM (SELECT word, rank() OVER (ORDER BY word) FROM s) q
                 WHERE rank = 1""",
    "dormant": "SELECT min(word) FROM s WHERE word IN ('B', 'C', 'c', 'a')",
    "filtered": "SELECT count(*) FROM early",
    "ended": "SELECT weir.last(ascii(word), (1, word)) FROM s",
}


def test_another_collation_pauses_the_views_that_order_text(db):
    if not has_icu(db):
        pytest.skip("the server lacks ICU")
    copies = {"other": "LOCALE_PROVIDER icu ICU_LOCALE 'en' LOCALE 'C'", "same": "LOCALE 'POSIX'"}
    for name, locale in {"source": "LOCALE 'C'", **copies}.items():
        db.execute(f"CREATE DATABASE {db.name}_{name} TEMPLATE template0 {locale}")
    source, other, same = (Database(db.cluster, f"{db.name}_{name}")
                           for name in ("source", *copies))
    source.execute(f"""
        CREATE EXTENSION pg_weir; {SMALL}; CREATE VIEW early AS SELECT word FROM s WHERE word < 'b';
        CREATE CONTINUOUS VIEW fixed AS SELECT max(word COLLATE "C"), count(DISTINCT word) FROM s;
        CREATE CONTINUOUS VIEW hashed AS SELECT weir.hll_agg(word), weir.last(word, 1) FROM s;
        CREATE STREAM passed AS TABLE early; INSERT INTO s VALUES ('a'), ('B'), ('c'), ('D')""")
    for name, select in ORDERING.items():
        source.execute(f"CREATE CONTINUOUS VIEW {name} AS {select}")
    source.sync()
    paused = "SELECT name::text, last_error FROM weir.queries WHERE state = 'paused'"
    same.psql(dump(source))
    assert same.rows(paused) == []
    other.psql(dump(source))
    assert dict(other.rows(paused)) == dict.fromkeys(
        ORDERING, "it was computed under the collation C, not ICU en")

    other.execute("INSERT INTO s VALUES ('C')")
    for name, select in ORDERING.items():
        other.execute(f"CREATE OR REPLACE CONTINUOUS VIEW {name} AS {select};"
                      f"ALTER CONTINUOUS VIEW {name} RESUME")
    other.sync()
    for name, select in ORDERING.items():
        stream_load.assert_same(other, f"TABLE {name}", select)
    for each in (source, other, same):
        each.drop()
