"""weir.subscribe() and weir.poll() on streams: positions, transactions, rights and the bound."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

from harness.cluster import wait_until
from harness.database import Database
from harness.project import ROOT

POLL = "SELECT (data->>'n')::int FROM weir.poll('feed', %s::int, %s::interval)"


def create(db, options="retention = '1 day'"):
    db.execute(f"CREATE STREAM s (n int, pad text) WITH ({options})")
    db.execute("SELECT weir.subscribe('feed', 's')")


def write(db, first, last):
    db.execute("INSERT INTO s SELECT n, md5(n::text) FROM generate_series(%s::int, %s::int) n",
               [first, last])


def poll(session, rows=1000, wait="0 s"):
    return [n for (n,) in session.execute(POLL, [rows, wait])]


def wait_for_sleep(db, session, kind="Extension"):
    query = f"SELECT wait_event_type FROM pg_stat_activity WHERE pid = {session.info.backend_pid}"
    wait_until(lambda: db.value(query) == kind, "the session to wait")


def test_it_begins_now_and_gives_each_event_once(db):
    db.execute("CREATE STREAM s (n int, pad text)")
    write(db, 1, 3)
    db.execute("SELECT weir.subscribe('feed', 's')")
    assert poll(db.session) == []
    db.execute("INSERT INTO s VALUES (4, NULL), (5, 'é\"')")
    assert db.rows("SELECT * FROM weir.poll('feed')") == [
        (4, 1, {"n": 4, "pad": None}), (5, 1, {"n": 5, "pad": 'é"'})]
    for n in range(6, 60):
        write(db, n, n)
        assert poll(db.session) == [n]
    assert db.rows("SELECT name, relation::text, owner::text, state, position, lag_events,"
                   " lag_bytes, last_poll IS NOT NULL FROM weir.subscriptions") == [
        ("feed", "s", "postgres", "active", 59, 0, 0, True)]


@pytest.mark.parametrize("rows", [997, 4096, 5000])
def test_max_rows_splits_transactions(db, rows):
    create(db)
    write(db, 1, 2)
    with db.session.transaction():
        for first in range(3, 20_003, 2500):
            with db.session.transaction():
                write(db, first, first + 2499)
    for n in range(20_003, 20_010):
        write(db, n, n)
    for first in range(1, 20_010, rows):
        assert poll(db.session, rows) == list(range(first, min(first + rows, 20_010)))


def test_a_poll_inside_a_huge_transaction_reads_little(db):
    create(db)
    write(db, 1, 200_000)

    def pages(rows):
        plan = db.value(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT weir.poll('feed', {rows})")
        return plan[0]["Plan"]["Shared Hit Blocks"] + plan[0]["Plan"]["Shared Read Blocks"]

    most = pages(150_000)
    assert pages(10) < most / 5
    assert poll(db.session, 1) == [150_011]


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_a_subscriber_that_rolls_back_gets_the_rows_again(db, level):
    create(db, "retention = '1 ms'")
    write(db, 1, 9)
    client = db.connect()
    client.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    assert poll(db.session, 1) == [1]
    assert poll(client, 2) == [2, 3]
    client.execute("SAVEPOINT p")
    assert poll(client, 2) == [4, 5]
    client.execute("ROLLBACK TO p")
    assert poll(client, 3) == [4, 5, 6]
    client.execute("ROLLBACK")
    db.sync()
    client.execute(f"BEGIN ISOLATION LEVEL {level}")
    assert poll(client, 3) == [2, 3, 4]
    client.execute("PREPARE TRANSACTION 'poll'")
    client.execute("COMMIT PREPARED 'poll'")
    assert poll(client) == [5, 6, 7, 8, 9]
    wait_until(lambda: db.value("SELECT count(*) FROM s") == 0, "the events to be released")


@pytest.mark.parametrize("end, second", [("COMMIT", [3, 4]), ("ROLLBACK", [1, 2])])
def test_two_sessions_take_turns(db, end, second):
    create(db)
    write(db, 1, 4)
    one, other = db.connect(), db.connect()
    one.execute("BEGIN")
    assert poll(one, 2) == [1, 2]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(poll, other, 2)
        wait_for_sleep(db, other, "Lock")
        one.execute(end)
        assert waiting.result() == second


def test_an_open_poll_holds_up_no_worker_and_no_writer(db):
    create(db, "max_backlog = 5")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    write(db, 1, 10)
    client = db.connect(autocommit=False)
    assert poll(client, 1) == [1]
    write(db, 11, 20)
    db.sync()
    assert db.value("TABLE v") == 20
    assert db.rows("SELECT FROM pg_locks WHERE pid = %s AND relation::regclass::text ~ '[$]log'",
                   [client.info.backend_pid]) == []


def test_a_wait_ends_with_an_event_a_cancel_a_drop_or_its_time(db):
    create(db)
    client = db.connect()
    assert poll(client, wait="20 ms") == []
    with ThreadPoolExecutor() as pool:
        def waiting():
            future = pool.submit(poll, client, wait="2 min")
            wait_for_sleep(db, client)
            return future

        future = waiting()
        write(db, 1, 2)
        assert future.result() == [1, 2]
        future = waiting()
        client.cancel()
        assert isinstance(future.exception(), errors.QueryCanceled)
        future = waiting()
        db.execute("DROP STREAM s")
        assert isinstance(future.exception(), errors.UndefinedObject)


def test_a_subscriber_that_never_returns(own_db):
    db = own_db
    db.execute("ALTER SYSTEM SET weir.max_client_lag = '300kB'")
    db.execute("SELECT pg_reload_conf()")
    create(db, "retention = '1 ms', max_backlog = 10")
    db.execute("SELECT weir.subscribe('lively', 's')")
    write(db, 1, 5000)
    db.sync()
    warning = 'past its retention, because subscription "feed" has not read'
    assert db.value("SELECT count(*) FROM weir.poll('lively', 9999)") == 5000
    wait_until(lambda: warning in db.cluster.log(), "the warning")
    shown = "SELECT state, lag_events, lag_bytes, last_poll FROM weir.subscriptions ORDER BY name"
    assert db.rows(shown)[0] == ("active", 5000, db.value("SELECT bytes FROM weir.streams"), None)

    write(db, 5001, 10_000)
    wait_until(lambda: db.rows(shown)[0] == ("lost", 10_000, None, None), "the loss")
    assert 'subscription "feed" is lost' in db.cluster.log()
    assert db.value("SELECT min(n) FROM s") == 5001
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="(?s)is lost.*HINT"):
        poll(db.session)
    assert db.value("SELECT count(*) FROM weir.poll('lively', 9999)") == 5000
    wait_until(lambda: db.value("SELECT count(*) FROM s") == 0, "the events to be released")

    # Past the bound, it can still have what the stream retains anyway.
    db.execute("ALTER STREAM s RESET (retention)")
    db.execute("SELECT weir.unsubscribe('feed'), weir.subscribe('feed', 's')")
    write(db, 1, 10_000)
    db.sync()
    assert db.rows(shown)[0][0] == "overdue"
    assert poll(db.session, 2) == [1, 2]
    db.cluster.restart("immediate")
    db.disconnect()
    assert poll(db.session, 2) == [3, 4]


def test_truncate_leaves_what_is_unread(db):
    create(db)
    write(db, 1, 3)
    assert poll(db.session) == [1, 2, 3]
    write(db, 4, 6)
    assert poll(db.session, 1) == [4]
    db.execute("TRUNCATE s")
    assert db.value("SELECT array_agg(n) FROM s") == [4, 5, 6]
    assert poll(db.session) == [5, 6]


def test_ddl(db):
    create(db)
    db.execute("INSERT INTO s VALUES (1, 'x')")
    db.execute("ALTER STREAM s DROP pad, ADD j json DEFAULT '[]'; ALTER STREAM s RENAME n TO m;"
               "ALTER STREAM s RENAME TO t")
    db.execute(r"""INSERT INTO t VALUES (2, '"\u0000"'), (3, '{}')""")
    assert db.rows("SELECT data FROM weir.poll('feed')") == [
        ({"m": 1, "j": []},), ({"m": "2", "j": r'"\u0000"'},), ({"m": 3, "j": {}},)]
    with db.session.transaction(force_rollback=True):
        db.execute("DROP STREAM t")
        assert db.rows("TABLE weir.subscriptions") == []
        create(db)
    assert db.value("SELECT relation::text FROM weir.subscriptions") == "t"
    db.execute("DROP EXTENSION pg_weir CASCADE")


@pytest.mark.parametrize("sqlstate, call", [
    ("42710", "subscribe('feed', 's')"), ("42602", "subscribe('', 's')"),
    ("22004", "subscribe('x', NULL)"), ("42P01", "subscribe('x', 1::regclass)"),
    ("42704", "unsubscribe('x')"), ("42704", "poll('x')"), ("22004", "poll('feed', NULL)"),
    ("22023", "poll('feed', -1)"), ("22023", "poll('feed', wait => '-1 s')")])
def test_bad_arguments(db, sqlstate, call):
    create(db)
    with pytest.raises(errors.lookup(sqlstate)):
        db.execute(f"SELECT weir.{call}")


def test_privileges_and_owners(db):
    ann, bob = f"{db.name}_ann", f"{db.name}_bob"
    db.execute(f"CREATE ROLE {ann} LOGIN; CREATE ROLE {bob} LOGIN")
    db.execute(f"CREATE STREAM s (n int, pad text); GRANT SELECT ON s TO {bob}")
    hers, his = db.connect(ann), db.connect(bob)

    def denied(session, call):
        with pytest.raises(errors.InsufficientPrivilege):
            session.execute(f"SELECT weir.{call}")

    db.execute(f"GRANT SELECT (n) ON s TO {ann}")
    denied(hers, "subscribe('feed', 's')")
    db.execute(f"GRANT SELECT (pad) ON s TO {ann}")
    hers.execute("SELECT weir.subscribe('feed', 's')")
    write(db, 1, 3)
    assert poll(hers, 1) == [1]
    denied(his, "poll('feed')")
    denied(his, "unsubscribe('feed')")
    assert his.execute("TABLE weir.subscriptions").fetchall() == []
    db.execute("ALTER STREAM s ADD secret int")
    denied(hers, "poll('feed')")

    db.execute(f"REVOKE ALL ON s FROM {ann}")
    with pytest.raises(errors.DependentObjectsStillExist, match="feed"):
        db.execute(f"DROP ROLE {ann}")
    db.execute(f"REASSIGN OWNED BY {ann} TO {bob}; DROP ROLE {ann}")
    assert poll(his) == [2, 3]
    db.execute(f"DROP OWNED BY {bob}; DROP ROLE {bob}")
    assert db.rows("TABLE weir.subscriptions") == []


def test_a_dump_keeps_the_position(db):
    create(db, "retention = '1 ms'")
    write(db, 1, 5000)
    assert len(poll(db.session, 4500)) == 4500
    restored = Database.create(db.cluster, f"{db.name}_restored", extension=False)
    restored.psql(db.cluster.run("pg_dump", database=db.name))
    write(restored, 5001, 5002)
    assert poll(restored.session) == list(range(4501, 5003))
    restored.drop()


def test_a_standby_refuses_and_then_takes_over(own_db):
    db = own_db
    create(db)
    write(db, 1, 3)
    assert poll(db.session, 1) == [1]
    db.cluster.stop()
    (db.cluster.data / "standby.signal").touch()
    db.cluster.start()
    db.disconnect()
    assert db.value("SELECT lag_events FROM weir.subscriptions") == 2
    for query in ["SELECT weir.poll('feed')", "SELECT STREAM n FROM s CHUNK SIZE = 1"]:
        with pytest.raises(psycopg.Error, match="on a standby"):
            db.execute(query)
    db.execute("SELECT pg_promote()")
    assert poll(db.session) == [2, 3]


def test_the_example_client(db):
    create(db)
    write(db, 1, 2)
    command = [sys.executable, ROOT / "contrib_docs/examples/poll_client.py", "feed", "--limit=3"]
    with subprocess.Popen(["timeout", "60", *command], env=db.cluster.environment(db.name),
                          stdout=subprocess.PIPE) as client:
        lines = [client.stdout.readline(), client.stdout.readline()]
        write(db, 3, 4)
        lines += client.stdout.readlines()
    assert client.returncode == 0
    assert [(row["position"], row["diff"], row["data"]["n"]) for row in map(json.loads, lines)] == [
        (n, 1, n) for n in (1, 2, 3)]
    assert poll(db.session) == [4]
