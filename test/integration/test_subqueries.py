"""Subqueries over streams, windows and views give what the server gives."""

import pytest

from harness.database import Database
from two_streams import TwoStreams

CONDITIONS = [
    "EXISTS (SELECT FROM {b} b)",
    "EXISTS (SELECT FROM {b} b WHERE b.k = a.k AND b.x > a.x LIMIT 1)",
    "EXISTS (SELECT FROM {b} b WHERE a.x > 5 AND b.k = 1)",
    "EXISTS (SELECT FROM {b} b WHERE b.k = a.k GROUP BY word HAVING count(*) > 1)",
    "EXISTS (SELECT FROM {b} b WHERE b.k = a.k HAVING count(*) < 2)",
    "x IN (SELECT x FROM {b} b)",
    "x IN (SELECT DISTINCT x FROM {b} b WHERE b.word = a.word)",
    "(k, word) IN (SELECT k, word FROM {b} b)",
    "x IN (SELECT count(*) FROM {b} b WHERE b.k = a.k)",
    "x IN (SELECT b.x + a.k FROM {b} b)",
    "x IN (SELECT k FROM {b} b UNION SELECT x FROM {a} a WHERE k = 1)",
    "x <> ALL (SELECT k FROM {b} b WHERE k < 4)",
    "x > ALL (SELECT k FROM {b} b)",
    "word <= ANY (SELECT word FROM {b} b WHERE b.k = a.k)",
    "x >= ALL (SELECT x FROM {b} b WHERE b.k < a.k)",
    "(k, x) < ANY (SELECT k, x FROM {b} b)",
    "x = ALL (SELECT x FROM {b} b WHERE b.k = a.k)",
    "x = (SELECT max(x) FROM {b} b)",
    "x > (SELECT avg(x) FROM {a} b WHERE b.k = a.k)",
    "0 = (SELECT count(*) FROM {b} b WHERE b.k = a.k)",
    "(k, x) = (SELECT min(k), max(x) FROM {b} b)",
]
VALUES = [
    "SELECT count(*) FROM {b} b",
    "SELECT count(*) + coalesce(sum(b.x), -1) * a.x FROM {b} b WHERE b.k = a.k",
    "SELECT max(word) FROM {b} b WHERE b.k = a.k HAVING count(*) <> a.x",
    "SELECT count(*) FROM {b} b WHERE b.x > a.x OR a.k IS NULL",
    "SELECT sum(b.x * a.x) FROM {b} b WHERE b.k = a.k",
    "SELECT count(*) FROM {b} b WHERE b.n::text = a.n::text OR b.word < a.word",
    "SELECT word FROM {b} b WHERE b.id = a.id + 3",
    "SELECT to_json(b)::jsonb FROM {b} b WHERE b.id = a.id + 3",
    "SELECT sum(x) FROM {b} b WHERE b.k = a.k GROUP BY k",
    "SELECT a.x + b.x FROM {b} b WHERE b.id = a.id + 2",
    "SELECT rank(5) WITHIN GROUP (ORDER BY x) FROM {b} b WHERE b.k = a.k",
    "SELECT count(*) FROM {b} b WHERE b.k IS NOT DISTINCT FROM a.k",
    "SELECT count(*) FROM (SELECT DISTINCT word FROM {b} b WHERE b.k = a.k) d",
    "SELECT ARRAY(SELECT x FROM {b} b WHERE b.k = a.k ORDER BY id DESC)",
]
LIMITS = [
    "SELECT id, (SELECT x FROM {b} b WHERE b.k = a.k ORDER BY id DESC LIMIT 1) FROM {a} a",
    "SELECT id FROM {a} a WHERE x > ALL (SELECT n FROM {b} b ORDER BY id DESC LIMIT 2)",
    "SELECT a.id, l.* FROM {a} a, LATERAL (SELECT id AS i, x FROM {b} b WHERE b.k = a.k"
    " ORDER BY x DESC, id LIMIT 2 OFFSET 1) l",
    "SELECT a.id, l.* FROM {a} a LEFT JOIN LATERAL (SELECT x FROM {b} b WHERE b.k <= a.k"
    " ORDER BY x FETCH FIRST 2 ROWS WITH TIES) l ON true",
    "SELECT a.id, l.* FROM {a} a, LATERAL (SELECT DISTINCT ON (word) word, x FROM {b} b"
    " WHERE b.k = a.k ORDER BY word, x) l",
    "SELECT k FROM {a} a UNION SELECT x FROM {b} b ORDER BY 1 DESC LIMIT 3",
]
PLACES = [
    "SELECT (SELECT count(*) FROM {a} a) AS one, (SELECT max(x) FROM {b} b) AS other",
    "SELECT * FROM generate_series(0, 9) g WHERE g NOT IN (SELECT k FROM {b} b WHERE k > 0)",
    "SELECT k, count(*) FROM {a} a GROUP BY k"
    " HAVING count(*) >= ALL (SELECT count(*) FROM {a} a GROUP BY k)",
    "SELECT k + 1 AS j, sum(x) - (SELECT count(*) FROM {b} b WHERE b.x < max(a.x)) AS d"
    " FROM {a} a GROUP BY ROLLUP (k + 1) HAVING count(*) > 1 ORDER BY 2",
    "SELECT k IN (SELECT k FROM {b} b), sum((SELECT max(x) FROM {b} b WHERE b.k = a.k))"
    " FROM {a} a GROUP BY 1",
    "SELECT DISTINCT CASE WHEN x > 6 THEN EXISTS (SELECT FROM {b} b WHERE b.x = a.x) END"
    " FROM {a} a",
    "SELECT id FROM {a} a WHERE k = 1 OR x NOT IN (SELECT x FROM {b} b WHERE k = 2)",
    "SELECT id, name FROM {a} a JOIN names USING (k) WHERE k IN (SELECT x FROM {b} b)",
    "SELECT a.id, b.x FROM {a} a JOIN {b} b ON a.k = b.k"
    " AND b.x > (SELECT count(*) FROM {a} c WHERE c.x > a.x AND c.k < b.k)",
    "SELECT a.id, b.x FROM {a} a LEFT JOIN {b} b ON a.k = b.k AND b.x IN (SELECT x FROM {a} c)"
    " AND b.x < (SELECT max(x) FROM {a} c WHERE c.k = a.k)",
    "SELECT a.id, b.x FROM {a} a FULL JOIN {b} b ON a.k = b.k AND b.x IN (SELECT x FROM {a} c)",
    "SELECT id FROM {a} a WHERE EXISTS (SELECT FROM {b} b WHERE b.k = a.k"
    " AND b.x NOT IN (SELECT x FROM {a} c WHERE c.word = b.word))",
    "SELECT id FROM {a} a WHERE NOT EXISTS (SELECT FROM {b} b WHERE b.k = a.k"
    " AND NOT EXISTS (SELECT FROM {a} c WHERE c.x = b.x AND c.word = a.word))",
    "SELECT id FROM {a} a WHERE x IN (SELECT x FROM {b} b WHERE b.k = a.k"
    " EXCEPT SELECT x FROM {a} c WHERE c.id < a.id)",
    "SELECT id FROM {a} a WHERE EXISTS (SELECT FROM {b} b LEFT JOIN {a} c ON c.x = b.x"
    " AND c.k = a.k WHERE c.id IS NULL AND b.k = 1)",
    "SELECT id, (SELECT count(*) FROM {b} b WHERE b.x < j::text::int OR j IS NULL)"
    " FROM (SELECT id, to_json(k) AS j FROM {a} a) a",
    "WITH c AS (SELECT k, max(x) AS x FROM {b} b GROUP BY k)"
    " SELECT id FROM {a} a WHERE x < (SELECT x FROM c WHERE c.k = a.k) AND k IN (SELECT x FROM c)",
]
LATERALS = [
    "SELECT a.id, l.* FROM {a} a, LATERAL (SELECT b.x - a.x AS d FROM {b} b WHERE b.k = a.k) l",
    "SELECT a.id, l::text FROM {a} a LEFT JOIN LATERAL (SELECT coalesce(b.x, a.x) AS d, word"
    " FROM {b} b WHERE b.k = a.k) l ON l.word > a.word",
    "SELECT a.id, l.* FROM {a} a, LATERAL (SELECT count(*), max(x) FROM {b} b WHERE b.k = a.k) l"
    " WHERE l.count < 3",
    "SELECT a.id, l.* FROM {a} a LEFT JOIN LATERAL (SELECT count(*) FROM {b} b WHERE b.k = a.k"
    " HAVING count(*) <> 1) l ON l.count < a.x",
    "SELECT a.id, l.* FROM {a} a JOIN LATERAL (SELECT word, count(*) FROM {b} b WHERE b.x < a.x"
    " GROUP BY word) l ON l.word <> a.word",
    "SELECT a.id, l.count, m.sum FROM {a} a, LATERAL (SELECT count(*) FROM {b} b WHERE b.k = a.k)"
    " l, LATERAL (SELECT sum(x) FROM {b} b WHERE b.x > l.count) m",
    "SELECT b.id, l.count FROM {a} a CROSS JOIN LATERAL (SELECT count(*) FROM {b} b"
    " WHERE b.k = a.k) l RIGHT JOIN {b} b ON b.x = a.x",
    "SELECT g, l.* FROM generate_series(0, 9) g, LATERAL (SELECT count(*) FROM {b} b"
    " WHERE b.x <= g) l",
    "SELECT g, count(id) FROM generate_series(0, 9) g LEFT JOIN {b} b ON b.k = g GROUP BY g",
    "SELECT name, l.* FROM names, LATERAL (SELECT x FROM {b} b WHERE b.k = names.k) l",
    "SELECT * FROM (SELECT k, count(*) FROM {a} a GROUP BY k) l"
    " FULL JOIN (SELECT k, sum(x) FROM {b} b GROUP BY k) r USING (k)",
]
QUERIES = {
    "where": [f"SELECT id FROM {{a}} a WHERE {sign} ({each})"
              for each in CONDITIONS for sign in ("", "NOT")],
    "truth": [f"SELECT id, {each} AS value FROM {{a}} a" for each in CONDITIONS],
    "values": [f"SELECT id, ({each}) AS value FROM {{a}} a" for each in VALUES],
    "limits": LIMITS,
    "places": PLACES,
    "lateral": LATERALS,
}


@pytest.mark.parametrize("source", ["streams", "windows", "views"])
@pytest.mark.parametrize("queries", QUERIES)
def test_against_plain_sql(db: Database, queries: str, source: str) -> None:
    streams = TwoStreams(db, source)
    streams.add(*QUERIES[queries])
    streams.follow()
