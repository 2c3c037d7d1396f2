"""The three ways in, and what the extended syntax must leave as it is."""

import psycopg
import pytest
from psycopg import errors

from harness.database import Database

EXTENDED = [
    "CREATE STREAM s (k text, n int) WITH (retention = '2 days', max_backlog = 1000)",
    "CREATE CONTINUOUS VIEW v (k, total) WITH (start = earliest) AS "
    "SELECT k, sum(n) FROM s GROUP BY k",
]
STOCK = [
    "CREATE FOREIGN TABLE s (k text, n int) SERVER weir "
    "OPTIONS (retention '2 days', max_backlog '1000')",
    "CREATE VIEW v (k, total) WITH (weir.continuous, weir.start = 'earliest') AS "
    "SELECT k, sum(n) FROM s GROUP BY k",
]


def typed(db, text):
    db.execute(text)


def prepared(db, text):
    db.session.execute(text, prepare=True)


def through_psql(db, text):
    db.psql(text)


def through_execute(db, text):
    db.execute("SELECT weir.execute(%s)", [text])


def through_plpgsql(db, text):
    db.execute(f"DO $do$ BEGIN PERFORM weir.execute($text${text}$text$); END $do$")


def failure(send, db, text):
    with pytest.raises(psycopg.Error) as caught:
        send(db, text)
    return caught.value.diag


def check_view_works(db):
    db.execute("INSERT INTO s VALUES ('a', 1), ('a', 2), ('b', 5)")
    db.sync()
    assert db.rows("SELECT k, total FROM v ORDER BY k") == [("a", 3), ("b", 5)]
    assert {"retention=2 days", "max_backlog=1000"} <= set(stream_options(db))


def stream_options(db):
    return sorted(db.value("SELECT ftoptions FROM pg_foreign_table"))


def exists(db, name):
    return db.value("SELECT to_regclass(%s) IS NOT NULL", [name])


# The ways in


@pytest.mark.parametrize("send", [typed, prepared, through_psql, through_execute, through_plpgsql])
@pytest.mark.parametrize("statements", [EXTENDED, STOCK], ids=["extended", "stock"])
def test_every_way_in_gives_a_working_view(db, send, statements):
    for statement in statements:
        send(db, statement)
    check_view_works(db)


def test_with_native_syntax_off(make_cluster):
    db = Database.create(make_cluster({"weir.native_syntax": "off"}), "test")
    assert failure(typed, db, EXTENDED[0]).message_primary == 'syntax error at or near "STREAM"'
    through_execute(db, ";".join(EXTENDED))
    check_view_works(db)
    db.disconnect()


@pytest.mark.parametrize("send", [typed, through_execute])
def test_alter_comment_and_drop(db, send):
    send(db, ";".join(EXTENDED))
    state = "SELECT state FROM weir.queries WHERE name = 'v'::regclass"
    send(db, "ALTER CONTINUOUS VIEW v PAUSE")
    assert db.value(state) == "paused"
    send(db, "ALTER CONTINUOUS VIEW IF EXISTS v RESUME")
    assert db.value(state) == "running"

    send(db, "ALTER STREAM s SET (retention = '3 days'), RESET (max_backlog)")
    assert stream_options(db) == ["retention=3 days", "storage=s"]
    send(db, "COMMENT ON STREAM s IS 'in'; COMMENT ON CONTINUOUS VIEW v IS 'out'")
    assert db.rows("SELECT obj_description('s'::regclass), obj_description('v'::regclass)") == [
        ("in", "out")]
    send(db, "DROP CONTINUOUS VIEW v; DROP STREAM s")
    assert not exists(db, "s") and not exists(db, "v")


@pytest.mark.parametrize("send", [typed, through_execute])
def test_the_definition_is_kept_as_typed(db, send):
    send(db, f"SELECT 'é;'; {EXTENDED[0]};\n{EXTENDED[1]}; SELECT 2")
    assert db.value("SELECT definition FROM weir.queries") == EXTENDED[1]


def test_a_prepared_statement_is_analyzed_again_with_its_typed_text(db):
    create = "CREATE CONTINUOUS VIEW v AS SELECT sum(né) FROM s"
    connection = db.session.pgconn
    assert connection.prepare(b"create", create.encode()).error_message == b""
    for column_type, result_type in [("int", "bigint"), ("float8", "double precision")]:
        db.execute(f"CREATE STREAM s (né {column_type})")
        assert connection.exec_prepared(b"create", []).error_message == b""
        assert db.value("SELECT pg_typeof((SELECT sum FROM v))::text") == result_type
        assert db.value("SELECT definition FROM weir.queries") == create
        db.execute("DROP STREAM s CASCADE")

    db.execute("CREATE STREAM s (other int)")
    result = connection.exec_prepared(b"create", [])
    position = result.error_field(psycopg.pq.DiagnosticField.STATEMENT_POSITION)
    assert int(position) == create.index("né") + 1


# Errors. A ^ stands before the token at which the error must point.

VIEW = "CREATE CONTINUOUS VIEW \"ü\" WITH (start = 'latest') AS "
TRANSFORM = "CREATE CONTINUOUS TRANSFORM \"ü\" AS INSERT INTO "
MARKED_ERRORS = [
    ("42601", 'at or near ","', VIEW + "SELECT 'é', ^, FROM s"),
    ("42601", "at end of input", VIEW + "SELECT n FROM^"),
    ("42601", "at end of input", "CREATE STREAM é^"),
    ("42601", 'at or near "WITH"', "CREATE STREAM é ^WITH (retention = '1 day')"),
    ("42601", 'at or near "pause"', "ALTER CONTINUOUS VIEW é RESUME ^pause"),
    ("42601", 'at or near "1GB"', "CREATE STREAM é () WITH (retention_size = ^1GB)"),
    ("42601", "unterminated quoted string", "CREATE STREAM é (a text DEFAULT ^'x)"),
    ("42704", "nope", "CREATE STREAM é (a int, b ^nope)"),
    ("42703", "nope", VIEW + "SELECT 'é', ^nope FROM s"),
    ("42703", "nope", VIEW + "SELECT count(*) FILTER (WHERE n IN (SELECT ^nope)) FROM s"),
    ("42P01", "nope", VIEW + "WITH c AS (SELECT FROM s JOIN ^nope ON true) TABLE c"),
    ("42883", "operator", VIEW + "SELECT CASE n ^WHEN true THEN 1 END FROM s"),
    ("22P02", "integer", VIEW + "SELECT n + ^'é' FROM s"),
    ("0A000", "SELECT STREAM", VIEW + "^SELECT STREAM n FROM s CHUNK SIZE = 2"),
    ("42703", "nope", "SELECT STREAM 'é' FROM s WHERE ^nope CHUNK SIZE = 2"),
    ("42703", "nope", "CREATE TABLE t AS SELECT STREAM n FROM s CHUNK TIME = 2 LIMIT ^nope"),
    ("42P01", "nope", "DECLARE c CURSOR FOR SELECT STREAM 'é' FROM ^nope CHUNK SIZE = 2"),
    ("42601", 'at or near "GROUP"', "SELECT STREAM n FROM s WHERE true ^GROUP BY 1 CHUNK SIZE = 2"),
    ("42703", "nope", "SELECT STREAM n FROM s CHUNK SIZE = 2 PREFERRING ^nope LOWEST"),
    ("42703", "nope", "CREATE STREAM é WITH (lateness = '1 s') AS SELECT 'é', ^nope FROM s"),
    ("42601", "at end of input", TRANSFORM + "s SELECT n FROM^"),
    ("42P01", "nope", TRANSFORM + "^nope SELECT n FROM s"),
    ("42703", "nope", TRANSFORM + "s (^nope) SELECT n FROM s"),
    ("42804", "boolean", TRANSFORM + "s (n) SELECT ^n IS NULL OR 'é' = '' FROM s"),
    ("42703", "nope", TRANSFORM + "s TABLE s ON CONFLICT (n) DO UPDATE SET n = ^nope"),
    ("0A000", "RETURNING", TRANSFORM + "s TABLE s RETURNING ^n"),
    ("42703", "nope", "SELECT 'é' FROM s MATCH_RECOGNIZE (ORDER BY n PATTERN (a)) ORDER BY ^nope"),
    ("42883", "no order", VIEW + "SELECT n FROM s PREFERRING n IN (1) AND ^point(n, n) LOWEST"),
    ("42703", "nope",
     "CREATE TABLE t (n int, CHECK PREFERRING (^nope LOWEST) WITH DOMINATED DELETE)"),
    ("0A000", "PREFERRING",
     "CREATE RULE r AS ON INSERT TO s DO SELECT FROM s ^PREFERRING n LOWEST"),
    ("0A000", "BEGIN ATOMIC", "CREATE PROCEDURE p() BEGIN ATOMIC SELECT 1; ^DROP STREAM s; END"),
    ("54001", "nested", VIEW + "SELECT " + "(" * 1000 + "^(1" + ")" * 1001),
    ("42601", 'at or near "FROM"', "SELECT 'é' + ^FROM s"),
    ("42703", "nope", "CREATE TABLE t AS SELECT 'é', ^nope"),
]


@pytest.mark.parametrize("prefix", ["", "SELECT '日本'; CREATE STREAM \"語\" (n int); "],
                         ids=["alone", "after others"])
def test_errors_point_into_the_typed_text(db, prefix):
    db.execute("CREATE STREAM s (n int)")
    for sqlstate, words, marked in MARKED_ERRORS:
        text, position = prefix + marked.replace("^", ""), str((prefix + marked).index("^") + 1)
        for send in [typed, through_execute] + ([] if prefix else [prepared]):
            error = failure(send, db, text)
            assert error.sqlstate == sqlstate and words in error.message_primary, marked
            assert error.message_hint or sqlstate != "0A000", marked
            found = error.statement_position, error.internal_position, error.internal_query
            expected = (None, position, text) if send is through_execute else (position, None, None)
            assert found == expected, marked


# Stock statements


@pytest.mark.parametrize("send", [typed, through_execute])
def test_no_word_is_reserved(db, send):
    send(db, """
        CREATE TABLE stream (stream int, continuous int, pause int, chunk int, preferring int);
        INSERT INTO stream VALUES (1, 2, 3, 4, 5);
        ALTER TABLE stream DROP continuous;
        CREATE STREAM pause (stream int);
        CREATE VIEW continuous AS
          SELECT stream chunk, preferring.preferring lowest, measures
          FROM stream preferring, (SELECT 6) match_recognize (measures)
          WHERE preferring IN (5)""")
    assert db.rows("SELECT chunk, lowest, measures FROM continuous") == [(1, 5, 6)]


@pytest.mark.parametrize("send", [typed, through_execute])
def test_semicolons_that_end_no_statement(db, send):
    send(db, r"""
        CREATE STREAM a (n int);
        CREATE TABLE t (x text);
        CREATE TABLE log (x text);
        CREATE RULE r AS ON INSERT TO t DO (INSERT INTO log VALUES (1); INSERT INTO log VALUES (2));
        CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1 end; SELECT 2 AS begin; END;
        INSERT INTO t SELECT ';DROP STREAM a;' || $x$;DROP STREAM a;$x$ || E'\';DROP STREAM a;';
        /* /* */ ;DROP STREAM a; */ -- ;DROP STREAM a;
        CREATE STREAM b (n int)""")
    assert exists(db, "a") and exists(db, "b")
    assert db.rows("SELECT f(), (SELECT count(*) FROM log)") == [(2, 2)]


def test_standard_conforming_strings_decides_where_a_string_ends(db):
    db.execute("CREATE STREAM s (n int)")
    text = r"SELECT '\'; DROP STREAM s; --'"
    db.execute("SET standard_conforming_strings = off")
    assert db.value(text) == "'; DROP STREAM s; --"
    db.execute("SET standard_conforming_strings = on")
    db.execute(text)
    assert not exists(db, "s")


def test_stock_statements_are_not_held_to_the_limits(db):
    query = "SELECT " + "(" * 1500 + f"length('{'x' * 5_000_000}')" + ")" * 1500
    assert db.value(f"{query}; CREATE STREAM s (n int)") == 5_000_000
    assert failure(typed, db, f"CREATE CONTINUOUS VIEW v AS SELECT '{'x' * 5_000_000}'"
                   ).sqlstate == "54000"


# weir.execute()


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_execute_runs_queries_in_order_and_discards_their_rows(db, isolation):
    db.execute(f"BEGIN ISOLATION LEVEL {isolation}")
    through_execute(db, """
        CREATE SEQUENCE q; CREATE TABLE t (n bigint);
        SELECT nextval('q') FROM generate_series(1, 3);
        INSERT INTO t VALUES (nextval('q')) RETURNING n;
        INSERT INTO t SELECT n + 1 FROM t""")
    assert db.rows("SELECT n FROM t ORDER BY n") == [(4,), (5,)]
    db.execute("ROLLBACK")
    assert not exists(db, "t")


def test_execute_runs_as_the_caller(db):
    db.execute("BEGIN; CREATE ROLE caller; CREATE SCHEMA own AUTHORIZATION caller")
    db.execute("CREATE TABLE secret (); SET LOCAL ROLE caller; SET LOCAL search_path = own")
    through_execute(db, "CREATE TABLE t ()")
    assert db.rows("SELECT schemaname, tableowner FROM pg_tables WHERE tablename = 't'") == [
        ("own", "caller")]
    with pytest.raises(errors.InsufficientPrivilege, match="table secret"):
        through_execute(db, "TABLE public.secret")
    db.execute("ROLLBACK")


@pytest.mark.parametrize("text, sqlstate", [
    ("COMMIT", "0A000"), ("COPY (SELECT 1) TO STDOUT", "0A000"), ("VACUUM", "25001"),
    (None, "22004")])
def test_execute_refuses_what_a_function_cannot_do(db, text, sqlstate):
    assert failure(through_execute, db, text).sqlstate == sqlstate


def test_execute_names_the_statement_that_failed(db):
    error = failure(through_execute, db, "SELECT 1;\n  DROP STREAM nope; SELECT 2")
    assert error.context == 'SQL statement "DROP STREAM nope"'
