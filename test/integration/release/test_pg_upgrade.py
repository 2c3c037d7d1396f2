"""pg_upgrade carries everything over, and the queries go on where they were.

`make test-all` runs this. The old server is the usual one, and WEIR_NEW_PG_CONFIG and
WEIR_NEW_BUILD name the new one and its build of pg_weir.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

import features
import stream_load
from conftest import watched
from connectors import letters, serve_files, wait_for_events
from harness import account
from harness.cluster import SUPERUSER, Cluster
from harness.database import Database
from harness.installation import Installation, temporary_installation
from harness.nodes import Nodes
from refusals import assert_refused
from test_set_operations import QUERIES as SET_OPERATIONS
from test_subqueries import QUERIES as SUBQUERIES
from two_streams import TwoStreams

Upgrade = Callable[..., Database]

# Their stored states have the server's own hashes, serial forms and values.
STATES = [
    "SELECT k, var_samp(n), stddev(x), variance(id::bigint), sum(n), avg(x * interval '1 day'),"
    " max(word), min(ARRAY[x, k]), bit_or(x::bit(8)), range_agg(int4range(x, x + 1))"
    " FROM {a} a GROUP BY k",
    "SELECT string_agg(word, ',' ORDER BY id), array_agg(x ORDER BY id), jsonb_object_agg(id, n),"
    " count(DISTINCT n), mode() WITHIN GROUP (ORDER BY word) FROM {a} a",
    "SELECT k, length(string_agg(word, ',')), cardinality(array_agg(x)) FROM {a} a GROUP BY k",
    "SELECT k, word, grouping(k, word), count(*) FROM {a} a GROUP BY CUBE (k, word)",
    "SELECT (ARRAY['sad', 'fine'])[k % 2 + 1]::mood AS mood, count(DISTINCT ARRAY[x]) FROM {a} a"
    " GROUP BY 1",
    "SELECT a.id, b.id AS other FROM {a} a JOIN {b} b ON a.n = b.n AND a.word = b.word",
    "SELECT a.id, b.id AS other FROM {a} a FULL JOIN {b} b ON to_jsonb(a.x) = to_jsonb(b.x)",
    "SELECT a.id, b.id AS other FROM {a} a JOIN {b} b ON ARRAY[a.k, a.x] = ARRAY[b.k, b.x]",
    "SELECT name, count(b.id), max(name), sum(a.x) FROM {a} a LEFT JOIN {b} b USING (x)"
    " LEFT JOIN names ON names.k = b.k AND name <> a.word GROUP BY name",
    "SELECT DISTINCT ON (word) word, id FROM {a} a ORDER BY word, x DESC, id",
    "SELECT id FROM {a} a ORDER BY word DESC, id LIMIT 5",
]


@pytest.fixture(scope="module")
def new_installation() -> Iterator[Installation]:
    with temporary_installation(os.environ["WEIR_NEW_PG_CONFIG"],
                                Path(os.environ["WEIR_NEW_BUILD"])) as installation:
        yield installation


def hide_column_versions(db: Database, new: Installation) -> None:
    """15.20 gives every column of every table an option that 18.6 refuses. Between such a pair,
    pg_upgrade fails with or without pg_weir."""
    if b"pg_attver" not in new.program("postgres").read_bytes():
        db.execute("""
            UPDATE pg_attribute SET attoptions = (SELECT array_agg(o) FROM unnest(attoptions) o
                                                  WHERE o NOT LIKE 'pg_attver=%')
            WHERE attrelid >= 16384 AND attoptions IS NOT NULL""")


@pytest.fixture
def upgrade(own_db: Database, new_installation: Installation) -> Iterator[Upgrade]:
    """Moves own_db to the new server."""
    with contextlib.ExitStack() as stack:
        def run(*options: str) -> Database:
            old, version = own_db.cluster, own_db.session.info.server_version
            new = Cluster(new_installation, stack.enter_context(account.temporary_folder()))
            has_checksums = own_db.value("SHOW data_checksums") == "on"
            is_default = "--no-data-checksums" not in new.run("initdb", "--help")
            new.create(*(["--data-checksums"] if has_checksums else
                         [] if is_default else ["--no-data-checksums"]))
            own_db.disconnect()
            hide_column_versions(own_db, new_installation)
            own_db.disconnect()
            old.stop()
            result = account.run(
                new_installation.program("pg_upgrade"), "--username", SUPERUSER, "--no-sync",
                "--old-bindir", old.installation.folder("bindir"), "--old-datadir", old.data,
                "--new-datadir", new.data, *options, folder=new.folder)
            logs = "".join(log.read_text() for log in new.data.glob("*.d/*/log/*dump_*.log"))
            assert result.returncode == 0, (
                result.stdout + "".join(re.findall(r"pg_\w+: error.{0,3000}", logs, re.S)))
            stack.callback(new.stop, "immediate")
            stack.enter_context(watched(new))
            new.start()
            own_db.cluster = new
            assert own_db.session.info.server_version > version
            return own_db
        yield run


def snapshot(db: Database) -> dict[str, object]:
    """The definitions, positions and results of all queries, and the retained events."""
    relations = db.rows("SELECT name::text FROM weir.queries UNION"
                        " SELECT name::text FROM weir.streams")
    return {
        "queries": db.rows("SELECT name::text, state, events_in, lag_events, definition"
                           " FROM weir.queries ORDER BY 1"),
        "dead letters": db.rows("SELECT d::text FROM weir.dead_letters d ORDER BY 1"),
        **{name: db.rows(f"SELECT ROW(r.*)::text FROM {name} r ORDER BY 1")
           for (name,) in relations}}


def set_paused(db: Database, paused: bool) -> None:
    for (name,) in db.rows("SELECT name::text FROM weir.queries"):
        db.execute(f"ALTER VIEW {name} SET (weir.paused = {paused})")


@pytest.mark.parametrize("mode", [[], ["--link"]], ids=["copy", "link"])
def test_open_windows_and_unread_events(own_db: Database, upgrade: Upgrade,
                                        mode: list[str]) -> None:
    stream_load.create(own_db)
    own_db.execute(stream_load.write(3000))
    own_db.execute("CREATE TYPE mood AS ENUM ('sad', 'fine')")
    own_db.execute("ALTER STREAM s DROP spare, ADD m mood DEFAULT 'sad'")
    own_db.execute("ALTER STREAM s ALTER m SET DEFAULT 'fine'")
    own_db.sync()
    set_paused(own_db, True)
    own_db.execute(stream_load.write(500))
    own_db.sync()
    before = snapshot(own_db)

    db = upgrade(*mode)
    assert snapshot(db) == before
    assert db.rows("SELECT m::text, count(*) FROM s GROUP BY m ORDER BY s.m") == [
        ("sad", 3000), ("fine", 500)]
    set_paused(db, False)
    stream_load.check(db)
    db.execute(stream_load.write(1500))
    stream_load.check(db)

    db.execute("DROP EXTENSION pg_weir CASCADE")
    assert db.rows("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'weir%'") == []


def test_a_server_that_was_stopped_in_mid_stream(own_db: Database, upgrade: Upgrade) -> None:
    stream_load.create(own_db)
    own_db.execute(stream_load.write(1000))
    own_db.sync()
    own_db.execute(stream_load.write(5000))
    stream_load.check(upgrade())


@pytest.mark.parametrize("source", ["streams", "windows", "views"])
def test_states_of_every_kind(own_db: Database, upgrade: Upgrade, source: str) -> None:
    streams = TwoStreams(own_db, source)
    own_db.execute("CREATE TYPE mood AS ENUM ('sad', 'fine')")
    streams.add(*STATES, *SET_OPERATIONS[::2],
                *(query for kind in SUBQUERIES.values() for query in kind[::4]))
    for name in "abab":
        streams.write(name, 12)
    streams.compare()
    upgrade().execute("SET jit = off")
    streams.follow()


def test_followed_tables_transforms_and_subscriptions(own_db: Database, upgrade: Upgrade) -> None:
    own_db.execute("""
        CREATE ROLE app;
        GRANT USAGE ON FOREIGN SERVER weir TO app;
        GRANT CREATE ON SCHEMA public TO app;
        SET ROLE app;
        CREATE TABLE orders (gone int, id int PRIMARY KEY, amount int) PARTITION BY HASH (id);
        CREATE TABLE orders_0 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE orders_1 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE totals (id int PRIMARY KEY, total int);
        CREATE STREAM large (id int NOT NULL, amount int CHECK (amount > 9));
        CREATE CONTINUOUS VIEW revenue AS SELECT sum(amount * weir_diff) FROM changes(orders);
        CREATE CONTINUOUS VIEW by_id AS SELECT id, avg(amount) FROM large GROUP BY id;
        CREATE INDEX by_id_key ON by_id (id);
        CREATE CONTINUOUS TRANSFORM pick AS
          INSERT INTO large SELECT id, amount FROM changes(orders) WHERE weir_diff > 0;
        CREATE CONTINUOUS TRANSFORM add AS INSERT INTO totals TABLE large
          ON CONFLICT (id) DO UPDATE SET total = totals.total + excluded.total;
        SELECT weir.subscribe('client', 'large');
        ALTER TABLE orders DROP gone;
        ALTER STREAM large RENAME TO big""")
    own_db.execute("INSERT INTO orders VALUES (1, 10), (2, 20), (3, 3)")
    own_db.sync()
    before = snapshot(own_db)

    db = upgrade()
    db.execute("SET ROLE app")
    assert snapshot(db) == before
    db.execute("ALTER TABLE orders ADD note text; UPDATE orders SET amount = 30 WHERE id = 2")
    db.sync()
    assert db.value("TABLE revenue") == 43
    assert db.rows("TABLE totals ORDER BY 1") == [(1, 10), (2, 50)]
    assert db.value("SELECT weir.combine(avg) FROM by_id") == 20
    assert db.rows("SELECT (data ->> 'amount')::int FROM weir.poll('client')") == [
        (10,), (20,), (30,)]
    db.execute("DROP INDEX by_id_key; DROP TABLE orders, totals CASCADE; DROP STREAM big CASCADE")
    assert db.rows("SELECT relname FROM pg_class WHERE relnamespace = 'weir_data'::regnamespace"
                   " AND relname !~ '^_'") == []


def test_every_kind_of_query(db: Database, own_db: Database, upgrade: Upgrade) -> None:
    for each in (db, own_db):
        each.execute(f"{features.SOURCES}; CREATE FUNCTION seen(n int) RETURNS int RETURN n")
        features.create_queries(each.session)
        features.write_events(each.session, 0)
        each.sync()
    for each in (db, upgrade()):
        features.write_events(each.session, 1)
        each.sync()
    assert features.results(own_db.session) == features.results(db.session)


def test_a_connector_and_a_named_model(own_db: Database, upgrade: Upgrade, folder: Path) -> None:
    serve_files(own_db, folder)
    own_db.execute("""
        SELECT weir.load_model('double', weir.linear_regression(2 * x, ARRAY[x]))
        FROM generate_series(1, 9) x;
        CREATE STREAM s (n int OPTIONS (path '$.a.n')) SERVER files
          WITH (path = 'in', dedup_key = 'n');
        CREATE CONTINUOUS VIEW v AS
          SELECT n, round((weir.predict('double', ROW(n)) -> 'value')::numeric) FROM s""")
    (folder / "in").write_text('{"a": {"n": 1}}\nbroken\n{"a": {"n": 2}}\n')
    wait_for_events(own_db, 2)

    db = upgrade()
    with (folder / "in").open("a") as file:
        file.write('{"a": {"n": 2}}\n{"a": {"n": 3}}\n')
    wait_for_events(db, 3)
    db.sync()
    assert db.rows("TABLE v ORDER BY n") == [(1, 2), (2, 4), (3, 6)]
    assert len(letters(db)) == 1


@pytest.mark.parametrize("upgraded", ["node", "coordinator"])
def test_merged_views(db: Database, own_db: Database, upgrade: Upgrade, upgraded: str) -> None:
    coordinator, node = (db, own_db) if upgraded == "node" else (own_db, db)
    fleet = Nodes(coordinator, [node]).link()
    node.execute("""
        CREATE STREAM s (k int, n numeric);
        CREATE CONTINUOUS VIEW v AS
          SELECT k, avg(n), stddev(n), var_pop(n::bigint), avg(n * interval '1 day') AS span,
                 count(DISTINCT n), weir.approx_count_distinct(n) FROM s GROUP BY k""")
    write = "INSERT INTO s SELECT i % 3, i / 4.0 FROM generate_series(1, 50) i"
    node.execute(write)
    fleet.merge("v")

    upgrade()
    coordinator.execute(f"ALTER SERVER node1 OPTIONS (SET host '{node.cluster.folder}')")
    node.execute(write)
    node.sync()
    rows = "SELECT v::text FROM v ORDER BY k"
    if upgraded == "node":
        assert_refused(coordinator, rows, "55000", "differs from the one that was merged")
        fleet.merge("v")
    assert coordinator.rows(rows) == node.rows(rows) != []


def test_an_extension_that_was_never_used(own_db: Database, upgrade: Upgrade) -> None:
    db = upgrade()
    stream_load.create(db)
    db.execute(stream_load.write(100))
    stream_load.check(db)
