"""SELECT STREAM: what it sends and when, and what it does not hold up."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from fail_points import stalled
from harness.cluster import wait_until


def write(db, first, last):
    db.execute("INSERT INTO s SELECT generate_series(%s::int, %s::int)", [first, last])


def activity(db, session, column):
    return db.rows(f"SELECT {column} FROM pg_stat_activity WHERE pid = {session.info.backend_pid}")


def wait_for_sleep(db, session):
    wait_until(lambda: activity(db, session, "wait_event_type") == [("Extension",)], "it to wait")


def start_copy(session, query):
    """Returns once the server has begun to follow the stream."""
    session.pgconn.nonblocking = 0
    result = session.pgconn.exec_(f"COPY ({query}) TO STDOUT".encode())
    assert not result.error_message


def lines(session, count):
    return [bytes(session.pgconn.get_copy_data(0)[1]).decode().strip() for _ in range(count)]


def ending(session):
    """The SQLSTATE that the COPY ends with, after no further row."""
    assert session.pgconn.get_copy_data(0)[0] == -1
    result = session.pgconn.get_result()
    assert session.pgconn.get_result() is None
    return (result.error_field(ord("C")) or b"00000").decode()


@pytest.fixture
def client(db):
    db.execute("CREATE STREAM s (n int, t text DEFAULT 'x') WITH (retention = '1 ms')")
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s")
    write(db, -5, 0)
    session = db.connect()
    session.execute("SET statement_timeout = '1 min'")
    return session


@pytest.mark.parametrize("query, parameters, expected", [
    ("SELECT STREAM * FROM s CHUNK SIZE = 2 LIMIT 3", None, [(1, "x"), (2, "x"), (3, "x")]),
    ("SELECT STREAM s.n * 2, upper(t) FROM public.s WHERE n > %s CHUNK TIME = %s LIMIT %s",
     [7, 0.5, 2], [(16, "X"), (18, "X")]),
    ("select stream to_jsonb(e) from S as e where n in (select 4 union select 9) or false"
     " chunk size=1 limit 1", None, [({"n": 4, "t": "x"},)]),
    ("SELECT STREAM n FROM s WHERE n IN (SELECT relnatts FROM pg_class WHERE relname = 's')"
     " CHUNK SIZE = 1 LIMIT 1", None, [(2,)]),
    ("SELECT sum(n) FROM (SELECT STREAM n FROM s CHUNK SIZE = 9 LIMIT 4) x", None, [(10,)])])
def test_new_rows_up_to_the_limit(db, client, query, parameters, expected):
    with ThreadPoolExecutor() as pool:
        rows = pool.submit(lambda: client.execute(query, parameters).fetchall())
        wait_for_sleep(db, client)
        write(db, 1, 10)
        assert rows.result() == expected


@pytest.mark.parametrize("earlier", [1, 9000])
def test_it_starts_on_time_while_the_worker_is_behind(db, client, earlier):
    """The prepared transaction is ordered before those that were committed ahead of the start."""
    query = "SELECT STREAM n FROM s CHUNK SIZE = 1 LIMIT 5003"
    db.sync()
    with ThreadPoolExecutor() as pool:
        with stalled(db, "tick_begun", lambda: write(db, -1, -1)):
            db.execute(f"BEGIN; INSERT INTO s VALUES (1); PREPARE TRANSACTION '{db.name}'")
            write(db, -earlier, -1)
            write(db, -2, -1)
            rows = pool.submit(lambda: client.execute(query).fetchall())
            wait_for_sleep(db, client)
            db.execute(f"COMMIT PREPARED '{db.name}'")
            write(db, 2, 3)
            write(db, 4, 5003)
        assert rows.result() == [(n,) for n in range(1, 5004)]


def test_copy_sends_each_chunk_at_once_and_ends_with_a_cancel(db, client):
    start_copy(client, "SELECT STREAM n FROM s CHUNK SIZE = 2")
    write(db, 1, 3)
    assert lines(client, 2) == ["1", "2"]
    db.sync()
    client.pgconn.consume_input()
    assert client.pgconn.get_copy_data(1)[0] == 0
    write(db, 4, 4)
    assert lines(client, 2) == ["3", "4"]
    client.cancel()
    assert ending(client) == "57014"

    start_copy(client, "SELECT STREAM n FROM s CHUNK TIME = 0.02 LIMIT 3")
    for n in (5, 6, 7):
        write(db, n, n)
        assert lines(client, 1) == [str(n)]
    assert ending(client) == "00000"


def test_a_cursor_has_all_since_declare_whatever_the_retention(db, client):
    client.execute("BEGIN; DECLARE c CURSOR FOR SELECT STREAM n FROM s CHUNK SIZE = 1")
    write(db, 1, 5000)
    db.sync()
    warning = f"because the SELECT STREAM of process {client.info.backend_pid} has not read"
    wait_until(lambda: warning in db.cluster.log(), "the warning")
    assert client.execute("FETCH 2 c").fetchall() == [(1,), (2,)]
    write(db, 5001, 5003)
    db.execute("TRUNCATE s")
    assert client.execute("FETCH 5000 c").fetchall() == [(n,) for n in range(3, 5003)]
    write(db, 1, 1)
    client.execute("CLOSE c")
    wait_until(lambda: db.value("SELECT count(*) FROM s") == 0, "the events to be released")


@pytest.mark.parametrize("form", ["{}", "COPY ({}) TO STDOUT"])
def test_waiting_holds_no_snapshot_and_ends_with_its_client(db, client, form):
    pid = client.info.backend_pid
    client.pgconn.send_query(form.format("SELECT STREAM n FROM s CHUNK SIZE = 1").encode())
    wait_for_sleep(db, client)
    write(db, 1, 1)
    wait_until(lambda: activity(db, client, "state, backend_xmin") == [("active", None)],
               "the snapshot to go")
    with socket.fromfd(client.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as connection:
        connection.shutdown(socket.SHUT_RDWR)
    client.close()
    wait_until(lambda: not db.rows(f"SELECT FROM pg_stat_activity WHERE pid = {pid}"),
               "the session to end", timeout=30)


@pytest.mark.parametrize("last, sqlstate", [("ALTER STREAM r DROP t", "42703"),
                                            ("DROP STREAM r CASCADE", "42P01")])
def test_ddl_goes_ahead(db, client, last, sqlstate):
    db.execute("SET lock_timeout = '20 s'")
    start_copy(client, "SELECT STREAM * FROM s CHUNK SIZE = 1")
    db.execute("ALTER STREAM s ADD more int DEFAULT 7; ALTER STREAM s RENAME TO r")
    db.execute("INSERT INTO r VALUES (1)")
    assert lines(client, 1) == ["1\tx"]
    db.execute(last)
    assert ending(client) == sqlstate


def test_select_is_needed_throughout(db, client):
    role = f"{db.name}_reader"
    db.execute(f"CREATE ROLE {role}; GRANT SELECT (n) ON s TO {role}")
    client.execute(f"SET ROLE {role}")
    with pytest.raises(errors.InsufficientPrivilege):
        client.execute("SELECT STREAM t FROM s CHUNK SIZE = 1")
    db.execute(f"GRANT SELECT ON s TO {role}")
    start_copy(client, "SELECT STREAM t FROM s CHUNK SIZE = 1")
    db.execute(f"REVOKE SELECT ON s FROM {role}")
    assert ending(client) == "42501"


def test_with_native_syntax_off_and_past_the_bound(own_db):
    db = own_db
    db.cluster.configure({"weir.native_syntax": "off", "weir.max_client_lag": "10kB"})
    db.cluster.restart()
    db.disconnect()
    db.execute("""SELECT weir.execute($$
        CREATE STREAM s (n int);
        CREATE VIEW feed AS SELECT STREAM -n AS m FROM s WHERE n > 1 CHUNK SIZE = 1$$)""")
    client = db.connect()
    with ThreadPoolExecutor() as pool:
        done = pool.submit(client.execute, """SELECT weir.execute($$
            CREATE TABLE t AS SELECT STREAM n FROM s CHUNK TIME = 1 LIMIT 2$$)""")
        wait_for_sleep(db, client)
        write(db, 1, 3)
        done.result()
    assert db.rows("TABLE t") == [(1,), (2,)]

    dump = db.cluster.run("pg_dump", "--table=feed", database=db.name)
    db.execute("DROP VIEW feed")
    db.psql(dump)
    start_copy(client, "TABLE feed LIMIT 2")
    write(db, 1, 2)
    assert lines(client, 1) == ["-2"]
    write(db, 3, 3)
    assert (lines(client, 1), ending(client)) == (["-3"], "00000")

    db.execute("ALTER FOREIGN TABLE s OPTIONS (retention '1 ms')")
    client.execute("BEGIN; DECLARE c CURSOR FOR TABLE feed")
    db.execute("INSERT INTO s SELECT hashint4(generate_series(1, 10000))")
    wait_until(lambda: db.value("SELECT count(*) FROM s") == 0, "the events to be released")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="too far behind"):
        client.execute("FETCH c")


@pytest.mark.parametrize("sqlstate, query", [
    ("0A000", "SELECT STREAM count(*) FROM s CHUNK SIZE = 1 LIMIT 1"),
    ("0A000", "SELECT STREAM DISTINCT n FROM s CHUNK SIZE = 1"),
    ("0A000", "SELECT * FROM (SELECT STREAM n FROM s CHUNK SIZE = 1) x ORDER BY n"),
    ("0A000", "SELECT * FROM weir_internal.chunks('s', NULL::s, 1)"),
    ("0A000", "CREATE VIEW w AS SELECT STREAM n FROM s CHUNK SIZE = 1;"
              "CREATE CONTINUOUS VIEW c AS SELECT n FROM s JOIN w USING (n)"),
    ("42809", "SELECT STREAM * FROM v CHUNK SIZE = 1"),
    ("42804", "SELECT weir_internal.chunks('s', NULL::v, 1)"),
    ("22023", "PREPARE p AS SELECT STREAM n FROM s CHUNK SIZE = $1; EXECUTE p(0)")])
def test_refusals(client, sqlstate, query):
    with pytest.raises(errors.lookup(sqlstate)):
        client.execute(query)


def test_a_stream_may_have_the_name_of_a_type(db, client):
    db.execute("ALTER STREAM s RENAME TO line")
    start_copy(client, "SELECT STREAM n FROM line CHUNK SIZE = 1 LIMIT 1")
    db.execute("INSERT INTO line VALUES (7)")
    assert lines(client, 1) == ["7"] and ending(client) == "00000"


@pytest.mark.parametrize("query, is_hinted", [
    ("SELECT STREAM * FROM s LIMIT 1", True), ("SELECT STREAM n FROM s CHUNK SIZE 1", True),
    ("SELECT stream FROM WHERE", False), ("SELECT stream n FROM s; SELEC", False)])
def test_a_mistake_in_the_chunk_clause_has_a_hint(client, query, is_hinted):
    with pytest.raises(errors.SyntaxError) as caught:
        client.execute(query)
    assert ("CHUNK SIZE = n" in (caught.value.diag.message_hint or "")) == is_hinted


def test_stock_sql_keeps_its_meaning(db):
    db.execute("CREATE TABLE chunk AS SELECT 1 AS stream, 2 AS size, 3 AS chunk")
    for query in ["SELECT stream FROM chunk", "SELECT stream x FROM chunk",
                  "SELECT stream chunk FROM chunk chunk WHERE chunk.size = 2"]:
        assert db.value(query) == 1


@pytest.mark.parametrize("chunk", ["SIZE = 4", "TIME = 0.5"])
def test_preferring_sends_what_is_newly_best_after_each_chunk(db, client, chunk):
    start_copy(client, f"SELECT STREAM n FROM s WHERE n <> 4 CHUNK {chunk}"
               " PREFERRING n AROUND 20 GROUPING n % 2 LIMIT 4")
    write(db, 1, 4)
    assert sorted(lines(client, 2)) == ["2", "3"]
    db.execute("INSERT INTO s VALUES (1), (18), (22), (40)")
    assert lines(client, 2) == ["18", "22"]
    assert ending(client) == "00000"
