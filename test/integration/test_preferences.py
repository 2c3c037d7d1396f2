"""PREFERRING keeps the rows that NOT EXISTS does, on tables and over rows that come and leave."""

from datetime import date
from random import Random

import psycopg
import pytest

from changing_rows import ChangingRows
from differential.preferences import first_by_levels, random_preference
from harness.seeds import seeds
from refusals import assert_refused


def add_random_views(rows, random, count):
    """Returns the plain SELECTs that should give the same rows."""
    on_tables = {}
    for _ in range(count):
        preference, grouping = random_preference(random), random.choice(["", "", "g", "m"])
        query = f"SELECT id, n, word FROM {{r}} r PREFERRING {preference.sql}"
        query += grouping and f" GROUPING {grouping}"
        name = rows.add(query, preference.best_of("{r}", "id, n, word", grouping))
        on_tables[name] = query.replace("{r}", f"({rows.source[1]})")
    return on_tables


@pytest.mark.parametrize("seed", seeds("0"))
@pytest.mark.parametrize("source", ["events", "window", "groups", "union", "join"])
def test_random_preferences(db, source, seed):
    rows = ChangingRows(db, source)
    on_tables = add_random_views(rows, Random(f"{source} {seed}"), 8)
    rows.follow((1, 100, 7, 300, 1, 60))
    assert rows.errors() == []
    for name, query in on_tables.items():
        assert sorted(db.rows(query), key=repr) == sorted(db.rows(f"TABLE {name}"), key=repr), query


@pytest.mark.parametrize("source", ["events", "window", "groups"])
def test_with_little_memory_and_crashes(own_db, source):
    own_db.execute("ALTER SYSTEM SET weir.state_memory = '64kB'")
    rows = ChangingRows(own_db, source)
    add_random_views(rows, Random(source), 5)
    for count in (200, 40, 400):
        rows.write(count)
        own_db.cluster.restart("immediate")
        own_db.disconnect()
        rows.compare()


@pytest.mark.parametrize("seed", seeds("0"))
@pytest.mark.parametrize("source", ["events", "window", "last"])
def test_top_goes_by_levels_and_then_by_arrival(db, source, seed):
    rows, random = ChangingRows(db, source), Random(f"{source} {seed}")
    cases = [(random_preference(random), random.choice(["", "g"]), top)
             for top in (1, 2, 5, 12, 40)]
    queries = [f"SELECT id FROM ({{}}) r PREFERRING {preference.sql} {grouping and 'GROUPING g'}"
               f" TOP {top}"
               for preference, grouping, top in cases]
    for i, query in enumerate(queries):
        db.execute(f"CREATE CONTINUOUS VIEW v{i} AS {query.format(rows.source[0])}")
    for count in (3, 100, 1, 70):
        rows.write(count)
        db.sync()
        for i, (preference, grouping, top) in enumerate(cases):
            source = f"({rows.source[1]})"
            pairs = db.rows(preference.beaten_pairs(source, grouping))
            groups = db.rows(f"SELECT array_agg(id) FROM {source} r GROUP BY {grouping or '()'}")
            expected = sorted((id,) for (ids,) in groups for id in first_by_levels(ids, pairs, top))
            assert sorted(db.rows(f"TABLE v{i}")) == expected, queries[i]
            on_table = queries[i].format(f"SELECT * FROM {source} r ORDER BY id")
            assert sorted(db.rows(on_table)) == expected


@pytest.mark.parametrize("source", ["events", "long window"])
def test_many_best_rows(db, source):
    """There are enough of them to be indexed."""
    rows = ChangingRows(db, source)
    a, b = "(id * 37 % 1009)", "(id * 61 % 1013)"
    c = f"{a} + {b} - 9 * f"
    for first, tie in [(f"{a} LOWEST", "true"),
                       (f"({a} LOWEST PRIOR TO id HIGHEST)", "(x.a < y.a OR x.id > y.id)")]:
        view = rows.add(f"SELECT id FROM {{r}} r PREFERRING {first} AND {b} LOWEST AND {c} HIGHEST",
                        f"""WITH r AS MATERIALIZED (SELECT id, {a} a, {b} b, {c} c FROM {{r}} r)
                            SELECT id FROM r y WHERE NOT EXISTS (
                              SELECT FROM r x WHERE x.a <= y.a AND x.b <= y.b AND x.c >= y.c
                                                AND x.id <> y.id AND {tie})""")
    rows.follow((1000, 300, 5))
    assert db.value(f"SELECT count(*) FROM {view}") > 400


def test_ties_for_top_that_come_in_no_order(db):
    db.execute("SET enable_hashagg = off")
    assert db.rows("""SELECT max(i), count(*) FROM generate_series(1, 5000) i
                      PREFERRING i * 0 LOWEST GROUPING i * 7 % 50 TOP 2""") == [(100, 100)]


def test_with_other_operators(db):
    rows = ChangingRows(db, "window")
    for query in [
            "SELECT g, count(*), max(f) FROM {r} r WHERE i > 3 OR g = 1 PREFERRING i LOWEST"
            " AND f HIGHEST GROUP BY ROLLUP (g)",
            "SELECT id FROM {r} r PREFERRING i LOWEST AND f HIGHEST ORDER BY id LIMIT 2",
            "SELECT id FROM (SELECT * FROM {r} r PREFERRING g HIGHEST) x PREFERRING f LOWEST",
            "SELECT a.id, b.id AS other FROM {r} a JOIN {r} b USING (i)"
            " PREFERRING a.f - b.f HIGHEST",
            "SELECT id FROM {r} a WHERE id IN (SELECT id FROM {r} b WHERE b.g = a.g"
            " PREFERRING f LOWEST)",
            "SELECT a.id, b.id AS other FROM {r} a, LATERAL (SELECT id FROM {r} b WHERE b.id < 9"
            " PREFERRING b.i AROUND a.i) b",
            "SELECT id FROM {r} r WHERE EXISTS (SELECT FROM generate_series(1, 9) x"
            " WHERE x > r.g PREFERRING x LOWEST TOP 0) OR g = 0"]:
        rows.add(query)
    rows.follow((50, 100, 1))
    assert rows.errors() == []


def stored(db, purpose):
    return db.value(f'SELECT count(*) FROM weir_data."v${purpose}"')


@pytest.mark.parametrize("source, most", [("s", 40), ("sliding(s, '5000 s')", 400)])
def test_only_rows_that_can_still_be_best_are_kept(db, source, most):
    rows = ChangingRows(db, "events")
    db.execute(f"CREATE CONTINUOUS VIEW v AS SELECT id FROM {source}"
               " PREFERRING hashint4(id) LOWEST AND hashint4(-id - 7) LOWEST")
    for _ in range(30):
        rows.write(300)
        db.sync()
    assert 0 < stored(db, "state0") < most


def test_the_best_of_each_closed_window_feeds_a_transform(db):
    db.execute("""
        CREATE STREAM s (ts timestamptz, x int) WITH (event_time = 'ts', lateness = '0');
        CREATE TABLE t (x int);
        CREATE CONTINUOUS TRANSFORM v WITH (emit = 'final') AS INSERT INTO t
          SELECT x FROM tumble(s, '10 s') PREFERRING x % 10 AROUND 4.5 GROUPING window_end""")
    for first, last, expected in [(0, 4, []), (5, 27, [4, 5, 14, 15]),
                                  (28, 30, [4, 5, 14, 15, 24, 25])]:
        db.execute(f"INSERT INTO s SELECT to_timestamp(i), i"
                   f" FROM generate_series({first}, {last}) i")
        db.sync()
        assert db.rows("TABLE t") == [(x,) for x in expected]
    assert stored(db, "state0") == stored(db, "partitions0") == 1


def test_extreme_values(db):
    for values, lowest, highest in [
            ("9223372036854775807, 9223372036854775806, NULL", "9223372036854775806",
             "9223372036854775807"),
            ("'NaN'::float8, 'Infinity', '-Infinity', NULL", "-Infinity", "NaN"),
            ("'NaN'::numeric, 1e-30, 1.000000000000000001e-30, 0.1",
             "0.000000000000000000000000000001", "NaN"),
            ("-1.00000000000000001, -1, -0.9", "-1.00000000000000001", "-0.9")]:
        query = f"SELECT x::text FROM unnest(ARRAY[{values}]) x PREFERRING x "
        assert (db.value(query + "LOWEST"), db.value(query + "HIGHEST")) == (lowest, highest)
    for values, preference, best in [("'{0, -0, 1}'::float8[]", "LOWEST", [0, 0]),
                                     ("'{NULL, NULL}'::int[]", "IN (1)", [None, None]),
                                     ("'{1, 5, 9}'::int[]", "BETWEEN 8 AND 3", [5]),
                                     ("'{infinity, 2000-01-01}'::date[]", "AROUND '2024-01-01'",
                                      [date(2000, 1, 1)]),
                                     ("'{-2147483648, 5}'::int[]", "AROUND 2147483647", [5])]:
        assert db.value(f"SELECT array_agg(x) FROM unnest({values}) x"
                        f" PREFERRING x {preference}") == best


def test_on_tables_in_any_query(db):
    db.execute("""CREATE TABLE t AS SELECT i % 3 AS g, i::varchar(5) AS name, i
                  FROM generate_series(1, 9) i;
                  CREATE VIEW v AS SELECT * FROM t PREFERRING i HIGHEST GROUPING g;
                  CREATE FUNCTION f(n int) RETURNS SETOF int STABLE LANGUAGE sql
                    AS 'SELECT i FROM t PREFERRING i AROUND n';
                  CREATE TABLE copied AS SELECT name FROM t PREFERRING i LOWEST""")
    assert sorted(db.rows("SELECT i FROM v")) == [(7,), (8,), (9,)]
    assert db.rows("SELECT * FROM f(4)") == [(4,)]
    assert db.value("SELECT format_type(atttypid, atttypmod) FROM pg_attribute "
                    "WHERE attrelid = 'copied'::regclass AND attnum = 1") == "character varying(5)"
    assert db.rows("SELECT i FROM t PREFERRING i HIGHEST TOP %s", [2]) == [(9,), (8,)]
    assert db.rows("""WITH w AS MATERIALIZED (TABLE t)
                      SELECT (SELECT max(w.i) + (SELECT count(*) FROM w)
                              FROM w PREFERRING i AROUND n TOP n)
                      FROM generate_series(1, 3) n""") == [(10,), (11,), (13,)]
    assert db.rows("SELECT t, u.i FROM t LEFT JOIN t u ON u.i = t.i + 8"
                   " PREFERRING t.i BETWEEN 1 AND 2") == [("(1,1,1)", 9), ("(2,2,2)", None)]
    assert db.rows("SELECT preferring.i FROM t preferring WHERE i IN (1)"
                   " AND preferring.g NOT IN (0)") == [(1,)]
    with pytest.raises(psycopg.errors.FeatureNotSupported):
        db.execute("DELETE FROM v")


@pytest.mark.parametrize("sqlstate, words, marked", [
    ("42883", "json have no order", "PREFERRING x LOWEST AND ^doc HIGHEST"),
    ("42883", "text have no distance", "PREFERRING 'é' IN ('a') PRIOR TO ^word AROUND 'b'"),
    ("42883", "equality", "PREFERRING x LOWEST GROUPING ^doc"),
    ("42703", "nope", "WHERE x > 0 PREFERRING x IN (1, ^nope)"),
    ("42601", "syntax error", "PREFERRING x ^AND word LOWEST"),
    ("42601", "syntax error", "GROUP BY x ^PREFERRING x LOWEST"),
    ("42803", "aggregate", "PREFERRING ^sum(x) LOWEST"),
    ("42601", '"1"', "PREFERRING x LOWEST GROUPING ^1"),
    ("42P10", "TOP", "PREFERRING x LOWEST TOP ^x"),
    ("2201W", "negative", "PREFERRING x LOWEST TOP -1")])
@pytest.mark.parametrize("verb", ["CREATE CONTINUOUS VIEW v AS", "CREATE TABLE t AS"])
def test_refusals(db, verb, sqlstate, words, marked):
    db.execute("CREATE STREAM s (x int, word text, doc json); INSERT INTO s VALUES (1)")
    db.sync()
    assert_refused(db, f"{verb} SELECT x FROM s {marked}", sqlstate, words)
