"""What is the same for every connector: options, values, dead letters, workers and privileges."""

import datetime
import json
from decimal import Decimal

import psycopg
import pytest

from connectors import (connector_workers, letters, paused, serve_files, shown, wait_for,
                        wait_for_error, wait_for_events)
from harness.cluster import wait_until
from harness.database import Database
from refusals import assert_refused
from roles import DENIED, SPY, has_trespassed

UTC = datetime.timezone.utc


def put(folder, events, name="in"):
    with (folder / name).open("a") as file:
        file.writelines((e if isinstance(e, str) else json.dumps(e)) + "\n" for e in events)


def create(session, columns="n int", options="", name="s", path="in"):
    session.execute(f"CREATE STREAM {name} ({columns}) SERVER files"
                    f" WITH (path = '{path}', poll_interval = '5 ms'{options})")


@pytest.fixture
def files(db, folder):
    serve_files(db, folder)
    return db


@pytest.mark.parametrize("statement, sqlstate, words", [
    ("CREATE SERVER x FOREIGN DATA WRAPPER weir OPTIONS (connector '../x')", "0A000",
     'connector "../x" is not installed'),
    ("CREATE SERVER x FOREIGN DATA WRAPPER weir OPTIONS (connector 'file')", "HV002",
     'needs the option "directory"'),
    ("CREATE SERVER x FOREIGN DATA WRAPPER weir OPTIONS (connector 'file', directory 'x')", "22023",
     "absolute"),
    ("CREATE SERVER x FOREIGN DATA WRAPPER weir OPTIONS (directory '/x')", "22023", "unknown"),
    ("ALTER SERVER files OPTIONS (SET connector 'function')", "0A000", "cannot be changed"),
    ("ALTER SERVER weir OPTIONS (ADD connector 'function')", "0A000", "cannot be changed"),
    ("CREATE USER MAPPING FOR PUBLIC SERVER files OPTIONS (password 'x')", "22023", "unknown"),
    ("CREATE STREAM t (n int) SERVER files", "HV002", 'needs the option "path"'),
    ("CREATE STREAM t (n int) SERVER files WITH (paht = x)", "22023", 'unknown option "paht"'),
    ("CREATE STREAM t (n int) WITH (connector = file)", "22023", "belongs to a server"),
    ("CREATE STREAM t (n int) WITH (format = csv)", "22023", 'unknown option "format"'),
    ("CREATE STREAM t (n int OPTIONS (path '$.x'))", "22023", "is for connectors"),
    ("CREATE STREAM t (n int) SERVER files WITH (path = x, direction = out)", "0A000", "send"),
    ("ALTER STREAM s SET (format = yaml)", "22023", 'invalid value for option "format"'),
    ("ALTER STREAM s SET (delimiter = ';')", "22023", 'unknown option "delimiter"'),
    ("ALTER STREAM s SET (max_message_size = '1GB')", "22023", "max_message_size"),
    ("ALTER STREAM s SET (poll_interval = off)", "22023", "poll_interval"),
    ("ALTER STREAM s SET (line_timeout = '200000 days')", "22023", "line_timeout"),
    ("ALTER STREAM s SET (dedup_key = 'n, m')", "22023", 'column "m" is in the option "dedup_key"'),
    ("ALTER STREAM s RESET (path)", "HV002", 'needs the option "path"'),
    ("ALTER STREAM s RESET (paht)", "22023", 'unknown option "paht"'),
    ("ALTER STREAM s ADD m int OPTIONS (epoch 's')", "22023", "is not a time"),
    ("ALTER STREAM s ADD m int OPTIONS (metadata 'partition')", "22023", "this connector lacks"),
    ("ALTER STREAM s ALTER n OPTIONS (ADD path '$.[')", "22023", "path"),
])
def test_refused(files, statement, sqlstate, words):
    create(files, options=", paused")
    assert_refused(files, statement, sqlstate, words)


def test_times(files, folder):
    put(folder, [{"s": 1.5, "ms": -1, "us": "1900000000000001", "local": 1e9, "iso": "2030-01-02"},
                 '{"s": 1.9e9, "ms": "2030-01-02T03:04:05Z", "iso": "1/2/2030 10:00"}',
                 {"s": 1e30}, {"iso": 1900000000}])
    files.execute("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'ISO, DMY'")
    create(files, "s timestamptz OPTIONS (epoch 's'), ms timestamptz OPTIONS (epoch 'ms'),"
           "us timestamptz OPTIONS (epoch 'us'), local timestamp OPTIONS (epoch 's'),"
           "iso timestamptz")
    wait_for(files, "events = 2 AND lag = 0")
    epoch = datetime.datetime(1970, 1, 1, tzinfo=UTC)
    assert files.rows("TABLE s") == [
        (epoch + datetime.timedelta(seconds=1.5), epoch - datetime.timedelta(milliseconds=1),
         epoch + datetime.timedelta(seconds=19 * 10**8, microseconds=1),
         datetime.datetime(2001, 9, 9, 10, 46, 40), datetime.datetime(2030, 1, 1, 15, tzinfo=UTC)),
        (epoch + datetime.timedelta(seconds=19 * 10**8),
         datetime.datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC), None, None,
         datetime.datetime(2030, 2, 1, 1, tzinfo=UTC))]
    assert [message for _, message, _ in letters(files)] == [
        'column "s": timestamp out of range: "1e+30"',
        'column "iso": 1900000000 is a number, and the column has no option "epoch" to give its'
        ' unit']


def test_each_bad_event_is_one_letter_and_the_others_go_on(files, folder):
    good = {"ts": "2030-01-01", "n": 1, "d": 1}
    bad = [{**good, "n": "x"}, {**good, "n": None}, {**good, "n": 100}, {**good, "d": -1},
           {**good, "d": None}, {**good, "ts": None}, "not json", {**good, "pad": "x" * 3000}]
    put(folder, [event for each in bad for event in [good] * 300 + [each]])
    with (folder / "in").open("ab") as file:
        file.write(b'\xff\x00\n')
    files.execute("CREATE DOMAIN natural_number AS int NOT NULL CHECK (VALUE > 0)")
    create(files, "ts timestamptz, n int NOT NULL CHECK (n < 100), d natural_number",
           ", event_time = ts, max_message_size = '2kB'")
    wait_for(files, "events > 0 AND lag = 0")
    assert files.value("SELECT count(*) FROM s") == 300 * len(bad)
    found = sorted(letters(files), key=lambda letter: letter[2]["offset"])
    assert len(found) == len(bad) + 1 and {reason for reason, _, _ in found} == {"decode"}
    for (_, message, _), words in zip(found, [
            'column "n": invalid input', "not-null", "check constraint", 'column "d": value for',
            "does not allow null", "the event time", "JSON", "max_message_size"]):
        assert words in message
    content = (folder / "in").read_bytes()
    for _, _, event in found:
        held = event["bytes"].encode() if "bytes" in event else bytes.fromhex(event["bytes_hex"])
        assert held and content[event["offset"]:].startswith(held) and event["source"] == "in"


def test_defaults_generated_columns_and_triggers_apply(files, folder):
    files.execute("""
        CREATE TABLE seen (n int CHECK (n <> 4));
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          IF TG_WHEN = 'AFTER' THEN INSERT INTO seen VALUES (NEW.n); END IF;
          NEW.price := NEW.price + 1;
          RETURN CASE WHEN NEW.n <> 3 THEN NEW END; END $$""")
    create(files, "n int, price numeric DEFAULT 1.5, twice numeric GENERATED ALWAYS AS (2 * price)"
           " STORED")
    put(folder, [{"n": 0}, {"n": 1, "price": None}])
    wait_for_events(files, 2)
    for when in ("BEFORE", "AFTER"):
        files.execute(f'CREATE TRIGGER "{when}" {when} INSERT ON s FOR EACH ROW'
                      " EXECUTE FUNCTION note()")
    put(folder, [{"n": n, "price": 1} for n in range(2, 6)])
    wait_for_events(files, 4)
    assert files.rows("TABLE s") == [(0, Decimal("1.5"), 3), (1, None, None), (2, 2, 4), (5, 2, 4)]
    assert files.rows("TABLE seen") == [(2,), (5,)]
    assert [json.loads(event["bytes"])["n"] for _, _, event in letters(files)] == [4]


def test_a_key_is_taken_once(files, folder):
    create(files, "a int, b text, n int", ", dedup_key = 'a, b'")
    events = [{"a": 1, "b": "x", "n": "bad"}, {"a": 1, "b": "x", "n": 1}, {"a": 1, "n": 2},
              {"a": 1, "b": "", "n": 3}, {"a": 1, "b": "x", "n": 0}, {"n": 4}, {"n": 5}, "not json"]
    put(folder, events * 2)
    wait_for_events(files, 5)
    files.execute("ALTER STREAM s RENAME b TO \"B\"")
    put(folder, [*events, {"a": 2, "n": 6}])
    wait_for_events(files, 6)
    assert files.value("SELECT array_agg(n) FROM s") == [1, 2, 3, 4, 5, 6]
    assert len(letters(files)) == 2

    files.execute("ALTER STREAM s SET (dedup_retention = '1 ms')")
    put(folder, [{"a": 3}])
    wait_for_events(files, 7)
    assert files.value("SELECT count(*) FROM weir_data._seen_keys") == 1


def test_a_key_of_another_column_starts_afresh(files, folder):
    create(files, "spare int, a int, b int", ", dedup_key = 'a'")
    put(folder, [{"a": 1, "b": 2}])
    wait_for_events(files, 1)
    files.execute("ALTER STREAM s DROP spare")
    put(folder, [{"a": 1, "b": 3}, {"a": 2, "b": 4}])
    wait_for_events(files, 2)
    files.execute("ALTER STREAM s SET (dedup_key = 'b')")
    put(folder, [{"a": 3, "b": 1}, {"a": 4, "b": 1}, {"a": 5, "b": 5}])
    wait_until(lambda: (5, 5) in files.rows("TABLE s"), "the last event")
    assert files.rows("TABLE s") == [(1, 2), (2, 4), (3, 1), (5, 5)]


def test_text_is_converted_to_the_databases_encoding(cluster, folder):
    with cluster.connect() as session:
        session.execute("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    db = Database(cluster, "latin")
    try:
        db.execute("CREATE EXTENSION pg_weir")
        serve_files(db, folder)
        put(folder, ['{"é": "ü"}', '{"é": "€"}'])
        create(db, '"é" text')
        wait_for(db, "events > 0 AND lag = 0")
        assert db.rows("TABLE s") == [("ü",)]
        ((_, message, event),) = letters(db)
        assert "no equivalent" in message and "€".encode().hex() in event["bytes_hex"]
    finally:
        db.drop()


def test_life_cycle(files, folder):
    db = files
    put(folder, [{"n": 1, "m": 1}])
    with db.connect(autocommit=False) as session:
        create(session)
        session.rollback()
    create(db)
    wait_for(db, "(connector, direction, state, events) = ('file', 'in', 'running', 1)")
    db.execute("ALTER STREAM s PAUSE")
    put(folder, [{"n": 2, "m": 2}])
    wait_until(lambda: not connector_workers(db), "the worker to leave")
    assert shown(db, "(state, events)::text") == "(paused,1)"
    db.execute("ALTER STREAM s RESUME, ADD m int")
    wait_for_events(db, 2)

    (folder / "other").mkdir()
    put(folder / "other", [{"n": 3}])
    db.execute(f"ALTER SERVER files OPTIONS (SET directory '{folder}/other')")
    wait_for_events(db, 3)
    db.execute("INSERT INTO s VALUES (4); ALTER STREAM s RENAME TO t")
    assert db.rows("TABLE t") == [(1, None), (2, 2), (3, None), (4, None)]
    db.execute("DROP SERVER files CASCADE")
    wait_until(lambda: not connector_workers(db), "the worker to leave")
    assert db.rows("TABLE weir_data._connections") == []


def test_a_locked_stream_or_a_backlog_holds_up_no_other(own_db, folder):
    db = own_db
    db.execute("ALTER SYSTEM SET weir.max_connector_workers = 1")
    db.execute("SELECT pg_reload_conf()")
    serve_files(db, folder)
    create(db, name="locked")
    create(db, options=", max_backlog = 1", name="slow")
    create(db)
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM slow")
    db.execute("ALTER CONTINUOUS VIEW v PAUSE")
    with db.connect(autocommit=False) as session:
        session.execute("ALTER STREAM locked ADD m int")
        for n in (1, 2, 3):
            put(folder, [{"n": n}])
            wait_for_events(db, n)
        wait_for_error(db, "a query is max_backlog behind", "slow", "running")
        assert shown(db, "events", "slow") in (1, 2)
    db.execute("ALTER CONTINUOUS VIEW v RESUME")
    for stream in ("locked", "slow"):
        wait_for_events(db, 3, stream)
    wait_for(db, "last_error IS NULL", "slow")
    assert len(connector_workers(db)) == 1


def test_databases_share_the_workers(make_cluster, folder):
    cluster = make_cluster({"weir.max_connector_workers": 2})
    put(folder, [{"n": 1}])
    first, second, third = (Database.create(cluster, name) for name in ("a", "b", "c"))
    for db in (first, second, third):
        serve_files(db, folder)
    for name in "stu":
        create(first, name=name)
    wait_until(lambda: len(connector_workers(first)) == 2, "two workers")
    create(second)
    wait_for_events(second, 1)
    create(third)
    wait_until(lambda: "Raise weir.max_connector_workers" in cluster.log(), "a warning")
    assert shown(third, "state") == "waiting"
    put(folder, [{"n": 2}])
    for name in "stu":
        wait_for(first, "events = 2", name)
    first.disconnect()
    second.execute("DROP DATABASE a")
    wait_for(third, "events = 2")


@pytest.mark.parametrize("options", [[], ["--schema-only"]])
def test_a_restore_goes_on_from_the_dumped_position(files, folder, options):
    put(folder, ["1", "one"])
    create(files, "f text OPTIONS (metadata 'source'), o int OPTIONS (metadata 'offset'), n int",
           ", format = raw, dedup_key = 'f, n'")
    wait_for_events(files, 1)
    dump = files.cluster.run("pg_dump", *options, database=files.name)
    # As on another machine, the file has another inode.
    (folder / "copy").write_bytes((folder / "in").read_bytes())
    (folder / "copy").rename(folder / "in")
    put(folder, ["1", "2"])
    target = Database.create(files.cluster, f"{files.name}_restored", extension=False)
    try:
        target.psql(dump)
        wait_for_events(target, 2)
        assert target.rows("SELECT n, o FROM s") == [(1, 0), (2, 8)]
        assert len(letters(target)) == 1
    finally:
        target.drop()


@pytest.mark.parametrize("ours, later, words", [
    ('"version": 1', '"version": 2', "is of version 2, and this pg_weir reads only version 1"),
    ('"1json.', '"2json.', "another version of pg_weir")])
def test_a_position_of_a_later_version_is_refused_and_kept(files, folder, ours, later, words):
    change = "UPDATE weir_data._connections SET position = replace(position, %s, %s)"
    put(folder, [{"n": 1}])
    create(files)
    wait_for_events(files, 1)
    with paused(files):
        files.execute(change, [ours, later])
        wait_until(lambda: not connector_workers(files), "the worker to leave")
        put(folder, [{"n": 2}])
    wait_for_error(files, words, state="failed")
    assert shown(files, "events") == 1
    with paused(files):
        files.execute(change, [later, ours])
    wait_for_events(files, 2)
    assert files.rows("TABLE s") == [(1,), (2,)]


def test_who_may_define_a_server(team, folder):
    db, maker = team.db, team.maker
    db.execute("GRANT USAGE ON FOREIGN DATA WRAPPER weir TO maker")
    define = "CREATE SERVER {} FOREIGN DATA WRAPPER weir OPTIONS ({})".format
    of_files = define("files", f"connector 'file', directory '{folder}'")
    maker.execute(define("polled", "connector 'function'"))
    with pytest.raises(DENIED):
        maker.execute(of_files)
    db.execute("GRANT pg_read_server_files TO maker")
    maker.execute(of_files)
    db.execute("REVOKE pg_read_server_files FROM maker")
    with pytest.raises(DENIED):
        maker.execute("ALTER SERVER files OPTIONS (SET directory '/')")
    with pytest.raises(DENIED):
        maker.execute("SET weir.connector_role = maker")


def test_it_runs_as_the_owner_while_that_may_use_the_server(team, folder):
    db, maker, guest = team.db, team.maker, team.guest
    serve_files(db, folder)
    with pytest.raises(DENIED):
        create(maker)
    db.execute("GRANT USAGE ON FOREIGN SERVER files TO maker;" + SPY.format(owner="maker"))
    create(maker, "n int CHECK (seen(n) > 0), m int DEFAULT seen(1)")
    put(folder, [{"n": 1}, {"n": "secret"}])
    wait_for_events(db, 1)
    db.execute("REVOKE USAGE ON FOREIGN SERVER files FROM maker")
    put(folder, [{"n": 2}])
    wait_for(db, "state = 'failed' AND last_error LIKE 'permission denied%' AND events = 1")

    maker.execute("GRANT SELECT (m) ON s TO guest")
    assert guest.execute("SELECT position, last_error FROM weir.streams").fetchall() == [
        (None, "SQLSTATE 42501")]
    assert guest.execute("TABLE weir.dead_letters").fetchall() == []
    assert len(maker.execute("TABLE weir.dead_letters").fetchall()) == 1
    db.execute("GRANT USAGE ON FOREIGN SERVER files TO maker")
    wait_for_events(db, 2)
    assert not has_trespassed(db)


def test_a_refused_user_mapping_is_not_logged(files):
    with pytest.raises(psycopg.Error):
        files.execute("CREATE USER MAPPING FOR PUBLIC SERVER files OPTIONS (pasword 'hunter2')")
    assert 'unknown option "pasword"' in files.cluster.log()
    assert "hunter2" not in files.cluster.log()
