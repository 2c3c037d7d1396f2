"""MATCH_RECOGNIZE: its errors and limits, its state, and what it composes with."""

import psycopg
import pytest

from harness.cluster import wait_until
from refusals import assert_refused

RISE = """MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES a.x AS low, LAST(b.x) AS high
          PATTERN (a b+) DEFINE b AS x > PREV(x))"""


@pytest.fixture
def s(db):
    return with_stream(db)


def with_stream(db):
    db.execute("""CREATE STREAM s (ts timestamptz, k int, x int)
                  WITH (event_time = 'ts', lateness = '0')""")
    return db


def write(db, start, values, k=0):
    db.execute(f"""INSERT INTO s SELECT to_timestamp({start} + i - 1), {k}, x
                   FROM unnest(ARRAY{list(values)}) WITH ORDINALITY u (x, i)""")
    db.sync()


def letters(db):
    return db.rows("SELECT reason, message, event ->> 'x' FROM weir.dead_letters")


def stored(db, purpose):
    return db.value(f'SELECT count(*) FROM weir_data."v${purpose}"')


def test_a_match_waits_for_a_preferred_one(s):
    s.execute("""CREATE CONTINUOUS VIEW v AS SELECT * FROM s MATCH_RECOGNIZE (
                   PARTITION BY k ORDER BY ts MEASURES count(*) AS n PATTERN (a b c d | a b)
                   DEFINE a AS x = 1, b AS x = 2, c AS x = 3, d AS x = 4)""")
    write(s, 0, [1, 2, 3], k=1)
    write(s, 3, [1, 2, 3], k=2)
    assert s.rows("TABLE v") == []
    write(s, 6, [4], k=1)
    write(s, 7, [9], k=2)
    assert sorted(s.rows("TABLE v")) == [(1, 4), (2, 2)]
    assert stored(s, "partitions0") == 0


def test_an_absence_fires_from_the_wall_clock(db):
    db.execute("CREATE STREAM s (x int)")
    db.execute("""CREATE CONTINUOUS VIEW v AS SELECT * FROM s MATCH_RECOGNIZE (MEASURES a.x AS x
                    PATTERN (a -> NOT b) WITHIN '200 ms' DEFINE a AS x > 0, b AS x = -a.x)""")
    db.execute("INSERT INTO s VALUES (1), (2), (-1)")
    wait_until(lambda: db.rows("TABLE v"), "the timer")
    db.sync()
    assert db.rows("TABLE v") == [(2,)]


def test_further_sort_keys_order_the_rows_of_one_time(s):
    s.execute("""CREATE CONTINUOUS VIEW v AS SELECT * FROM s MATCH_RECOGNIZE (ORDER BY ts, x DESC
                   MEASURES array_agg(x) AS xs PATTERN (a{4}))""")
    for x in (2, 3, 1):
        write(s, 0, [x])
    write(s, 1, [5])
    assert s.rows("TABLE v") == []
    s.execute("SELECT weir.advance('s', to_timestamp(2))")
    s.sync()
    assert s.rows("TABLE v") == [([3, 2, 1, 5],)]


def test_long_matches_are_paged_and_their_pages_go(own_db):
    own_db.execute("ALTER SYSTEM SET weir.state_memory = '64kB'")
    own_db.cluster.restart()
    own_db.disconnect()
    s = with_stream(own_db)
    s.execute("""CREATE CONTINUOUS VIEW v AS SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k
                   ORDER BY ts MEASURES FIRST(x) AS low, sum(b.x) AS total PATTERN (a b+ c)
                   DEFINE a AS x = 1, b AS x > 1, c AS x = 0)""")
    for start in range(1, 20_000, 4000):
        write(s, start, range(start, start + 4000))
    assert stored(s, "state0") > 10
    write(s, 30_000, [0])
    assert s.rows("TABLE v") == [(0, 1, sum(range(2, 20_001)))]
    assert stored(s, "state0") == stored(s, "partitions0") == 0


def test_within_drops_partial_matches(s):
    s.execute("""CREATE CONTINUOUS VIEW v AS SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY x
                   ORDER BY ts MEASURES a.k AS k PATTERN (a -> b) WITHIN '10 s')""")
    write(s, 0, range(500))
    assert stored(s, "partitions0") == 11


def test_a_bad_event_is_set_aside_alone(s):
    s.execute("""CREATE CONTINUOUS VIEW v AS SELECT * FROM s MATCH_RECOGNIZE (ORDER BY ts
                   MEASURES array_agg(x) AS xs PATTERN (a b{2})
                   DEFINE a AS x = 7, b AS 10 / x > 0)""")
    write(s, 0, [0, 7, 1, 0, 2])
    assert s.rows("TABLE v") == [([7, 1, 2],)]
    assert letters(s) == [("error", "division by zero", "0")]


def test_an_earlier_row_cannot_spoil_all_later_ones(s):
    s.execute("""CREATE CONTINUOUS VIEW v AS SELECT * FROM s MATCH_RECOGNIZE (ORDER BY ts
                   MEASURES b.x AS x, FIRST(60 / (x - 6)) AS odd PATTERN (a b)
                   DEFINE b AS x / PREV(x) = 2)""")
    write(s, 0, [0, 5, 1, 2, 6, 12, 3, 6])
    assert sorted(s.rows("TABLE v")) == [(2, -12), (6, -20)]
    assert sorted(letters(s)) == [("error", "division by zero", x) for x in "56"]


def test_late_events(s):
    s.execute(f"CREATE CONTINUOUS VIEW v AS SELECT * FROM s {RISE}")
    write(s, 10, [1, 2])
    write(s, 0, [9])
    write(s, 12, [3, 0])
    assert s.rows("TABLE v") == [(0, 1, 3)]
    assert [(reason, x) for reason, _, x in letters(s)] == [("late", "9")]


def test_an_explosion_stops_only_its_own_query(own_db):
    s = with_stream(own_db)
    explosive = """SELECT * FROM s MATCH_RECOGNIZE (ORDER BY ts MEASURES count(*) AS n
                     PATTERN ((a | b)+ c) DEFINE c AS x = 0 AND sum(a.x) >= 0)"""
    s.execute(f"CREATE CONTINUOUS VIEW v AS {explosive}")
    s.execute("CREATE CONTINUOUS VIEW other AS SELECT count(*) FROM s")
    with pytest.raises(psycopg.Error, match="more than 10000 partial matches"):
        write(s, 0, [*range(1, 15), 0])
    wait_until(lambda: s.rows("TABLE other") == [(15,)], "the other query")
    assert s.rows("SELECT name::text FROM weir.queries WHERE state = 'failed'") == [("v",)]
    with pytest.raises(psycopg.errors.ConfigurationLimitExceeded):
        s.rows(explosive)

    s.execute("ALTER SYSTEM SET weir.max_partial_matches = 200000")
    s.execute("SELECT pg_reload_conf()")
    wait_until(lambda: s.value("SELECT count(*) FROM weir.queries WHERE state = 'failed'") == 0,
               "it to go on")
    assert letters(s) == []


def test_failing_attempts_do_not_go_over_a_long_run_each(db):
    db.execute("""CREATE SEQUENCE calls;
                  CREATE FUNCTION counted(x int) RETURNS int
                    RETURN CASE WHEN nextval('calls') > 0 THEN x END""")
    assert db.rows("""SELECT * FROM generate_series(1, 3000) x MATCH_RECOGNIZE (ORDER BY x
                        MEASURES 1 AS one PATTERN (a+ b)
                        DEFINE a AS counted(x) > 0, b AS x < 0)""") == []
    assert db.value("SELECT last_value FROM calls") < 4 * 3000


def test_overlapping_attempts_meet_the_limit_too(db):
    query = """SELECT * FROM generate_series(1, {}) x MATCH_RECOGNIZE (ORDER BY x MEASURES 1 AS one
                 PATTERN (a b+ c) DEFINE b AS x > a.x, c AS x < 0)"""
    db.execute("SET weir.max_partial_matches = 100")
    assert db.rows(query.format(99)) == []
    with pytest.raises(psycopg.errors.ConfigurationLimitExceeded):
        db.rows(query.format(10_000))


def test_over_a_join_in_parentheses(db):
    assert db.rows("""SELECT * FROM (generate_series(1, 3) l JOIN (SELECT 2 AS x) r ON l >= r.x)
                      MATCH_RECOGNIZE (MEASURES a.l AS l PATTERN (a) DEFINE a AS l.l > r.x)
                      """) == [(3,)]


def test_with_joins_aggregates_and_views(s):
    s.execute("CREATE TABLE names AS SELECT 0 AS k, 'zero' AS name; CREATE TABLE log (LIKE s)")
    s.execute(f"CREATE VIEW rises AS SELECT * FROM s {RISE}")
    queries = [
        f"SELECT name, sum(high - low) FROM {{}} {RISE} m JOIN names USING (k) GROUP BY name",
        f"SELECT * FROM (SELECT * FROM {{}} JOIN names USING (k) WHERE x <> 4) {RISE}",
        f"SELECT low FROM {{}} e {RISE} PREFERRING high - low HIGHEST",
        f"SELECT name FROM names, {{}} {RISE} AS m (k, low) WHERE m.low = 1",
        f"SELECT x FROM {{0}} WHERE x IN (SELECT high FROM {{0}} {RISE})",
        """SELECT * FROM {} MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts
             MEASURES (SELECT name FROM names WHERE k = x) AS name ALL ROWS PER MATCH
             PATTERN (a b) DEFINE b AS b.x IN (SELECT k FROM names))""",
        f"""SELECT low FROM (SELECT * FROM {{}}, LATERAL weir.tumble(ts, '4 s')) w
            {RISE.replace("BY k", "BY window_start")}"""]
    for i, query in enumerate(queries):
        s.execute(f"CREATE CONTINUOUS VIEW v{i} AS {query.format('s')}")
    s.execute("CREATE CONTINUOUS VIEW above AS SELECT count(*) FROM rises")
    write(s, 0, [1, 2, 4, 0, 3, 7, 9, 0, 1, 4, 5, 0])
    s.execute("INSERT INTO log TABLE s")
    for i, query in enumerate(queries):
        assert sorted(s.rows(f"TABLE v{i}")) == sorted(s.rows(query.format("log"))) != [], query
    assert s.rows("TABLE above") == [(3,)]


def test_a_transform_gets_timed_matches_in_order(s):
    s.execute("CREATE TABLE alerts (place serial, k int)")
    s.execute("""CREATE CONTINUOUS TRANSFORM t AS INSERT INTO alerts (k) SELECT x FROM s
                   MATCH_RECOGNIZE (PARTITION BY x ORDER BY ts
                                    PATTERN (a -> NOT b) WITHIN '2 s')""")
    write(s, 0, [5, 4, 3, 2, 1, 3, 6, 7, 8, 9])
    assert s.rows("SELECT k FROM alerts ORDER BY place") == [(k,) for k in (5, 4, 3, 2, 1, 3, 6)]


def test_on_tables_in_any_query(db):
    db.execute(f"""
        CREATE TABLE t AS SELECT i % 2 AS k, i AS ts, i * 7 % 10 AS x FROM generate_series(1, 20) i;
        CREATE VIEW v AS SELECT * FROM t {RISE};
        CREATE FUNCTION f(n int) RETURNS SETOF v STABLE LANGUAGE sql
          AS 'SELECT * FROM v WHERE k = n'""")
    rises = db.rows("TABLE v")
    assert rises == [(0, 4, 8), (0, 2, 6), (0, 0, 8), (0, 2, 6), (1, 1, 9), (1, 3, 7), (1, 1, 9)]
    assert db.rows("SELECT * FROM f(0)") == rises[:4]
    assert db.rows(f"WITH w AS (TABLE t) SELECT * FROM w {RISE} LIMIT 2") == rises[:2]
    assert db.rows("""SELECT (SELECT count(*) FROM t MATCH_RECOGNIZE (ORDER BY ts PATTERN (a)
                                DEFINE a AS x < n + %s)) FROM generate_series(1, 3) n""",
                   [2]) == [(6,), (8,), (10,)]
    db.execute(f"CREATE VIEW again AS {db.value('''SELECT pg_get_viewdef('v')''')}")
    assert db.rows("TABLE again") == rises
    assert "_run" in str(db.rows("EXPLAIN VERBOSE TABLE v"))


def test_all_rows_has_the_keys_then_the_measures_then_the_rest(db):
    wide = ", ".join(f"{i} AS c{i}" for i in range(120))
    cursor = db.session.execute(f"""
        SELECT * FROM (SELECT {wide}) MATCH_RECOGNIZE (PARTITION BY c7 ORDER BY c3 DESC, c7, c1 + 1
          MEASURES CLASSIFIER() AS end ALL ROWS PER MATCH PATTERN ("Any"))""")
    rest = [i for i in range(120) if i not in (7, 3)]
    names = [column.name for column in cursor.description]
    assert names == ["c7", "c3", "end", *(f"c{i}" for i in rest)]
    assert cursor.fetchall() == [(7, 3, "Any", *rest)]


@pytest.mark.parametrize("sqlstate, words, marked", [
    ("42704", '"c" does not', "PATTERN (a b) DEFINE ^c AS true"),
    ("42704", '"c" does not', "AFTER MATCH SKIP TO LAST ^c PATTERN (a b)"),
    ("42704", '"c" does not', "PATTERN (a b) SUBSET u = (a, ^c)"),
    ("42704", '"c" does not', "MEASURES ^c.x AS x PATTERN (a b)"),
    ("42601", '"*"', "MEASURES to_jsonb(a.^*) AS x PATTERN (a)"),
    ("42601", '"2"', "ORDER BY ^2 DESC PATTERN (a)"),
    ("42601", "name of a key", "ORDER BY ts MEASURES a.x AS ^ts ALL ROWS PER MATCH PATTERN (a)"),
    ("42703", "nope", "MEASURES 'é' || ^a.nope AS x PATTERN (a)"),
    ("42804", "boolean", "PATTERN (a) DEFINE a AS ^x + 1"),
    ("42601", "twice", "PATTERN (a) DEFINE a AS true, ^a AS false"),
    ("42601", "FINAL", "PATTERN (a) DEFINE a AS ^FINAL LAST(x) > 0"),
    ("42601", "same pattern variable", "MEASURES sum(a.x + ^b.x) AS x PATTERN (a b)"),
    ("42601", "inside another", "MEASURES LAST(^PREV(x)) AS x PATTERN (a)"),
    ("42601", "inside another", "MEASURES sum(^PREV(x)) AS x PATTERN (a)"),
    ("42601", "must read a column", "MEASURES ^PREV(1) AS x PATTERN (a)"),
    ("2202J", "offset", "MEASURES PREV(x, ^-1) AS x PATTERN (a)"),
    ("42601", "WITHIN", "PATTERN (a -> NOT b) ^DEFINE a AS true"),
    ("22023", "WITHIN", "ORDER BY ts PATTERN (a) WITHIN ^'-1 s'"),
    ("42804", "WITHIN", "ORDER BY ^x PATTERN (a) WITHIN '1 s'"),
    ("54000", "parts", "PATTERN (^(a{1000}){1000})"),
    ("0A000", "$", "ORDER BY ts PATTERN (a $)"),
    ("0A000", "descending", "ORDER BY ts DESC PATTERN (a)"),
    ("0A000", "watermark", "ORDER BY x PATTERN (a)")])
def test_refusals(s, sqlstate, words, marked):
    assert_refused(s, f"CREATE CONTINUOUS VIEW v AS SELECT 1 FROM s MATCH_RECOGNIZE ({marked})",
                   sqlstate, words)
