"""Set-returning functions give what they give in plain SQL."""

import pytest

from changing_rows import ChangingRows
from harness.database import Database

FUNCTIONS = """
    CREATE TABLE tags AS SELECT g, ('{a,b,c}'::text[])[1:g] AS tags FROM generate_series(0, 2) g;
    CREATE FUNCTION pairs(n int) RETURNS TABLE (k int, half numeric) LANGUAGE plpgsql
      AS 'BEGIN RETURN QUERY SELECT x, x / 2.0 FROM generate_series(1, n) x; END'"""

QUERIES = [
    "SELECT id, generate_series(1, g) FROM {r} r",
    "SELECT id, generate_series(1, g) AS a, unnest(ARRAY[m, NULL]) AS b, i FROM {r} r",
    "SELECT generate_series(1, generate_series(1, g)) + id, generate_series(1, 2) AS b FROM {r} r",
    "SELECT count(*) FROM (SELECT id, generate_series(g, 2) FROM {r} r) x",
    "SELECT id FROM {r} r ORDER BY generate_series(1, g)",
    "SELECT DISTINCT generate_series(g, i / 8) FROM {r} r",
    "SELECT generate_series(1, g) AS k, generate_series(1, g) * 2 AS d, sum(i) FROM {r} r"
    " GROUP BY 1",
    "SELECT generate_series(1, g) AS k, unnest(ARRAY[1, 2]), count(*) FROM {r} r"
    " GROUP BY ROLLUP (1)",
    "SELECT g, unnest(percentile_disc('{0.1,0.9}'::float8[]) WITHIN GROUP (ORDER BY i)) FROM {r} r"
    " GROUP BY g HAVING count(*) > 2",
    "SELECT id, (pairs(g)).*, unnest((SELECT tags FROM tags WHERE g = r.g)) FROM {r} r",
    "SELECT id, unnest(tags) FROM {r} r LEFT JOIN tags USING (g) WHERE i < 9",
    "SELECT (x.e).key FROM (SELECT jsonb_each(jsonb_build_object(word, 1, id, 2)) AS e"
    " FROM {r} r) x",
    "SELECT id, x.* FROM {r} r, unnest(ARRAY[word, 'z']) WITH ORDINALITY x",
    "SELECT k, sum(half), count(*) FROM {r} r LEFT JOIN LATERAL pairs(g) ON k <> 2 GROUP BY k",
    "SELECT id, x.* FROM {r} r,"
    " ROWS FROM (pairs(g), generate_series(1, 2)) WITH ORDINALITY x (a, b, c, d)",
    "SELECT id, generate_series(g, (SELECT max(g) FROM {r} q)) FROM {r} r",
    "SELECT generate_series(0, g) FROM {r} r INTERSECT ALL SELECT generate_series(1, 2)",
    "SELECT generate_series(1, (SELECT count(*) % 5 FROM {r} q))",
    "SELECT id FROM {r} r WHERE g IN (SELECT generate_series(2, i / 13) FROM {r} q"
    " WHERE id = r.id)",
    "SELECT g, generate_series(1, count(*) % 3), (SELECT min(i) FROM {r} q) FROM {r} r GROUP BY g",
    "SELECT a, max(b) FROM generate_series(1, 2) a, {r} r, generate_series(a, g) b GROUP BY a",
]


@pytest.mark.parametrize("source", ["events", "window", "groups", "union"])
def test_as_plain_sql(db: Database, source: str) -> None:
    check = ChangingRows(db, source)
    db.execute(FUNCTIONS)
    for query in QUERIES:
        check.add(query)
    check.follow((1, 200, 7, 70))
    assert check.errors() == []


def test_beside_window_functions(db: Database) -> None:
    check = ChangingRows(db, "events")
    check.add("SELECT id, generate_series(1, g), row_number() OVER () FROM {r} r")
    check.add("SELECT id, count(*) OVER (PARTITION BY generate_series(1, g) ROWS 5 PRECEDING)"
              " FROM {r} r",
              "SELECT id, count(*) OVER (PARTITION BY generate_series(1, g) ORDER BY id"
              " ROWS 5 PRECEDING) FROM {r} r")
    check.follow((50, 50))


def test_a_huge_set_keeps_its_order(db: Database) -> None:
    db.execute("""
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW v AS
          WITH x AS (SELECT generate_series(1, n) AS i, random() AS r FROM s)
          SELECT count(*), count(*) FILTER (WHERE i <> place) AS strays, max(r) > min(r) AS varies
          FROM (SELECT *, row_number() OVER () AS place FROM x) y""")
    db.execute("INSERT INTO s VALUES (300000), (0)")
    db.sync()
    assert db.rows("TABLE v") == [(300000, 0, True)]


def test_an_event_whose_set_fails_adds_nothing(db: Database) -> None:
    db.execute("""
        CREATE STREAM s (n int);
        CREATE CONTINUOUS VIEW v AS
          SELECT count(x) FROM (SELECT 1 / (9000 - generate_series(1, n)) AS x FROM s) y;
        INSERT INTO s VALUES (3), (10000), (4)""")
    db.sync()
    assert db.rows("TABLE v") == [(7,)]
    assert db.rows("SELECT event FROM weir.dead_letters") == [({"n": 10000},)]


def test_a_recursive_query_over_tables(db: Database) -> None:
    check = ChangingRows(db, "groups")
    db.execute("CREATE TABLE edges AS SELECT g, g + 1 AS above FROM generate_series(0, 3) g")
    paths = ("WITH RECURSIVE e AS (TABLE edges), r AS {r}, p (g, top) AS"
             " (TABLE e UNION SELECT p.g, above FROM p JOIN e ON e.g = p.top)")
    check.add(f"{paths} SELECT top, count(*) FROM r JOIN p USING (g) GROUP BY top")
    check.add(f"{paths} SELECT a.id FROM r a WHERE i IN (SELECT top FROM p WHERE p.g >= a.g)")
    check.follow((100, 30))
