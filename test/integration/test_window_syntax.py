"""A window in FROM is stored as stock SQL that has the same meaning, and no more dependencies."""

import psycopg
import pytest


@pytest.fixture(autouse=True)
def stream(db):
    db.execute("""
        SET TimeZone = 'UTC';
        CREATE DOMAIN moment AS timestamp;
        CREATE STREAM s (k int, n int, ts timestamptz, naive moment, spare text)
          WITH (event_time = ts, max_ahead = 'off');
        CREATE TABLE names (k int, spare text); INSERT INTO names VALUES (1, 'one')""")


def feed(db):
    db.execute("INSERT INTO s VALUES (1, 1, '2024-01-01 00:00:10'), (1, 2, '2024-01-01 00:01:10')")
    db.sync()


def definition(db):
    return db.value("SELECT pg_get_viewdef('weir_data.\"v$query\"')")


def columns(db):
    return [name for (name,) in db.rows(
        "SELECT attname FROM pg_attribute WHERE attrelid = 'v'::regclass ORDER BY attnum")]


def columns_used(db):
    return {name for (name,) in db.rows("""
        SELECT attname FROM pg_depend
          JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
        WHERE classid = 'pg_rewrite'::regclass AND refobjid = 's'::regclass""")}


@pytest.mark.parametrize("item, stored", [
    ("tumble(s, '1 min')",
     "weir.tumble(weir_internal.stream_time(NULL::timestamp with time zone), '00:01"),
    ("tumble(public.s, naive, interval '1' day, origin => '2024-01-01')", "origin => '2024-01-01"),
    ("tumble(size => '1 day', timezone => 'Asia/Tokyo', ts => s.ts, s => s)", ".ts, '1 day'"),
    ("tumble(s, weir.arrival_time(), 2 * interval '1 s')", "weir.tumble(weir.arrival_time(), "),
    ("weir.tumble(s, ts, '1 min')", ".ts, '00:01:00'"),
    ("hop(s, '1 min', size => '2 min')", "'00:01:00'::interval, '00:02:00'::interval)"),
    ("session(s, ts, '1 min', partition_by => (k, n % 2))", "partition_by => ROW("),
    ("sliding(s, '1 min', slide => '1 s')", "slide => '00:00:01'"),
    ("last_rows(s, 2, partition_by => k)", ".k) w"),
    ("first_rows(s, n => 2)", "weir.first_rows("),
    ("batch_rows(s, '2')", "weir.batch_rows("),
    ("tilt(s, levels => ARRAY['15 min', '1 hour'])", "ARRAY['00:15:00'::interval, "),
    ("tilt(s, ts, '{15 min, 1 hour}')", ".ts, '{00:15:00,01:00:00}'"),
])
def test_the_stored_form_parses_to_itself(db, item, stored):
    db.execute(f"CREATE CONTINUOUS VIEW v AS SELECT s.k, count(*) FROM {item} GROUP BY 1")
    text = definition(db)
    assert stored in text
    db.execute(f"DROP VIEW v; CREATE CONTINUOUS VIEW v AS {text}")
    assert definition(db) == text


def test_the_own_time_has_the_type_of_the_stream_underneath(db):
    db.execute("""
        CREATE STREAM local (k int, at timestamp) WITH (event_time = at);
        CREATE VIEW keys AS SELECT k FROM local;
        CREATE CONTINUOUS VIEW v AS
          WITH unused AS (TABLE s), s AS (TABLE keys)
          SELECT * FROM (WITH w AS (TABLE s) SELECT * FROM tumble(w, '1 min')) x""")
    assert columns(db) == ["k", "window_start", "window_end"]
    assert "stream_time(NULL::timestamp without time zone)" in definition(db)


def test_a_second_window_hides_the_bounds_of_the_first(db):
    db.execute("""
        CREATE CONTINUOUS VIEW v AS
          WITH minutes AS (SELECT window_start, n, window_end FROM tumble(s, ts, '1 min'))
          SELECT * FROM tumble(minutes, window_start, '1 hour')""")
    feed(db)
    assert columns(db) == ["n", "window_start", "window_end"]
    assert db.rows("SELECT n, (window_end - window_start)::text FROM v ORDER BY n") == \
        [(1, "01:00:00"), (2, "01:00:00")]


def test_an_alias_names_columns_by_position(db):
    db.execute("""
        CREATE CONTINUOUS VIEW v AS
          WITH c AS (SELECT k + 10, n + 20, ts FROM s)
          SELECT b, extract(minute FROM opens)::int
          FROM tumble(c, ts, '1 min') x (a, b, t, opens)""")
    feed(db)
    assert db.rows("TABLE v ORDER BY 1") == [(21, 0), (22, 1)]


@pytest.mark.parametrize("select, used", [
    ("count(*) FROM {}", ""),
    ("sum(n), spare FROM {} JOIN (SELECT k, spare AS other FROM names) x USING (k) GROUP BY 2",
     "k n spare"),
    ("names.spare FROM {} JOIN names USING (k)", "k"),
    ("n FROM {} NATURAL JOIN names", "k n spare"),
    ("n FROM {} WHERE EXISTS (SELECT FROM names WHERE names.k = s.k)", "k n"),
    ("* FROM {}", "k n naive spare"),
    ("to_jsonb(s) FROM {}", "k n naive spare"),
    ("to_jsonb(j) FROM ({} JOIN names USING (k)) j", "k n naive spare"),
    ("b FROM ({} CROSS JOIN names) j (a, b)", "k n naive spare"),
])
def test_a_view_depends_only_on_the_columns_that_it_reads(db, select, used):
    db.execute("CREATE CONTINUOUS VIEW v AS SELECT " + select.format("tumble(s, ts, '1 min')"))
    assert columns_used(db) == {"ts", *used.split()}


def test_a_view_needs_no_right_to_other_columns(db):
    role = f"{db.name}_reader"
    db.execute(f"""
        CREATE ROLE {role}; GRANT CREATE ON SCHEMA public TO {role};
        GRANT SELECT (n, ts) ON s TO {role}; SET ROLE {role};
        CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM tumble(s, ts, '1 min')""")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("CREATE CONTINUOUS VIEW w AS SELECT sum(k) FROM tumble(s, ts, '1 min')")
    db.execute("RESET ROLE")
    feed(db)
    assert db.rows("TABLE v") == [(3,)]


def test_the_stream_and_its_columns_can_change(db):
    db.execute("""
        CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM hop(s, ts, '1 min', '2 min');
        ALTER STREAM s DROP COLUMN spare; ALTER STREAM s RENAME COLUMN n TO window_start;
        ALTER STREAM s RENAME TO w; INSERT INTO w VALUES (1, 5, '2024-01-01')""")
    db.sync()
    assert db.rows("TABLE v") == [(10,)]
    db.execute(f"CREATE VIEW again AS {definition(db)}")
    assert db.rows("TABLE again") == [(10,)]


def test_a_users_function_of_the_same_name_keeps_its_meaning(db):
    db.execute("""
        CREATE FUNCTION tumble(int, text, text) RETURNS int RETURN $1 * 100;
        CREATE FUNCTION hop(s, int) RETURNS int RETURN ($1).n + $2;
        CREATE CONTINUOUS VIEW v AS SELECT t FROM tumble(s, ts, '1 min'), tumble(n, 'a', 'b') t;
        CREATE CONTINUOUS VIEW whole AS SELECT h FROM s, hop(s, 5) h""")
    feed(db)
    assert db.rows("TABLE v ORDER BY 1") == [(100,), (200,)]
    assert db.rows("TABLE whole ORDER BY 1") == [(6,), (7,)]


def test_schema_weir_may_be_on_the_search_path(db):
    db.execute("""
        SET search_path = public, weir;
        CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM names JOIN tumble(s, ts, '1 min') USING (k);
        CREATE CONTINUOUS VIEW plain AS SELECT sum(n) FROM s, tumble(s.ts, '1 min')""")
    feed(db)
    assert db.rows("TABLE v") == db.rows("TABLE plain") == [(3,)]


@pytest.mark.parametrize("statement, window", [
    ("SELECT * FROM tumble(s, '1 min')", "tumble"),
    ("SELECT * FROM names JOIN LAST_ROWS\n( public.s, 5) USING (k)", "last_rows"),
    ("CREATE VIEW v AS SELECT (SELECT count(*) FROM sliding(s, '1 min'))", "sliding")])
def test_a_window_outside_a_continuous_query_is_refused_by_name(db, statement, window):
    with pytest.raises(psycopg.errors.FeatureNotSupported,
                       match=rf"(?s){window}\(\) works only in the FROM.*HINT.*CONTINUOUS VIEW"):
        db.execute(statement)


def test_plain_sql_with_a_column_named_like_a_stream_keeps_its_meaning(db):
    db.execute("""
        SET search_path = public, weir;
        CREATE TABLE t AS SELECT timestamptz '2024-01-01 00:00:10' AS s;
        CREATE FUNCTION batch_rows(timestamptz, int) RETURNS text RETURN 'mine'""")
    assert db.value("SELECT window_end::time::text FROM t, tumble(s, '1 min')") == "00:01:00"
    db.execute("RESET search_path")
    assert db.value("SELECT b FROM t, batch_rows(s, 2) b") == "mine"
    with pytest.raises(psycopg.errors.UndefinedColumn):
        db.execute("SELECT * FROM tumble(nothing, '1 min')")
