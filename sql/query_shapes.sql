-- Shapes of query that the random ones of test_differential.py do not reach.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA shapes;
CREATE SCHEMA shapes_live;
CREATE SCHEMA shapes_plain;
SET search_path = shapes;
CREATE FOREIGN TABLE shapes_live.s (k int, n int, w text, x numeric) SERVER weir;
CREATE TABLE shapes_plain.s (k int, n int, w text, x numeric);
INSERT INTO shapes_plain.s VALUES
  (1, 1, 'a', 1.0), (1, 2, 'A', 1.00), (2, 0, 'b', 2), (3, 7, 'c', 4), (NULL, NULL, NULL, NULL);
INSERT INTO shapes_live.s TABLE shapes_plain.s;
CREATE TABLE t (k int PRIMARY KEY, name text, z int);
INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 1), (4, NULL, 2);
CREATE TABLE u (k int, v int);
INSERT INTO u VALUES (1, 10), (1, 11), (NULL, 12);

CREATE TABLE queries (id serial, query text);
INSERT INTO queries (query) VALUES
  -- PostgreSQL never divides by zero in these, so neither may the view.
  ('SELECT k FROM (SELECT k, 10 / n FROM s) x'),
  ('SELECT k FROM (SELECT k, sum(10 / n) FROM s GROUP BY k) x'),
  ('SELECT k, sum(10 / n) FROM s GROUP BY k HAVING count(*) > 0 AND k <> 2'),
  ('SELECT q FROM (SELECT 10 / n AS q FROM s WHERE n <> 0) x WHERE q > 1'),
  ('SELECT CASE WHEN n <> 0 THEN (SELECT 10 / n) END AS q FROM s'),
  -- Grouping.
  ('SELECT count(*) FROM s GROUP BY x HAVING scale(x) = 2'),
  ('SELECT 1 AS one FROM s HAVING true'),
  ('SELECT count(*) FROM s HAVING false'),
  ('SELECT k, count(*) FROM s GROUP BY ROLLUP (k) HAVING k IS NULL'),
  ('SELECT k FROM s GROUP BY k HAVING GROUPING(k) = 0'),
  ('SELECT count(*) FROM s WHERE false GROUP BY GROUPING SETS ((), (), k)'),
  ('SELECT k, k + 1 AS next, count(*) FROM s GROUP BY ROLLUP (k)'),
  ('SELECT a, b FROM (SELECT k AS a, k AS b FROM s) x GROUP BY GROUPING SETS (a, b)'),
  ('SELECT c, c + 1 AS d FROM (SELECT 1 AS c FROM s) x GROUP BY ROLLUP (c)'),
  ('SELECT t.k, t.name, count(*) FROM s LEFT JOIN t USING (k) GROUP BY t.k'),
  ('SELECT percentile_disc(k / 10.0) WITHIN GROUP (ORDER BY n) FROM s GROUP BY ROLLUP (k)'),
  ('SELECT count(*) FROM s GROUP BY k ORDER BY sum(n)'),
  ('SELECT a = b AS same FROM (SELECT r AS a, r AS b FROM '
   '(SELECT count(*) + random() AS r FROM s GROUP BY k) x) y'),
  ('SELECT FROM s GROUP BY k'),
  -- Subqueries that use the groups.
  ('SELECT (SELECT sum(s.n)) FROM s'),
  ('SELECT k, (SELECT GROUPING(k)) FROM s GROUP BY CUBE (k)'),
  ('SELECT k, (SELECT count(*) + sum(s.n) FROM u WHERE u.k = s.k) AS c FROM s GROUP BY ROLLUP (k)'),
  ('SELECT k FROM s GROUP BY k HAVING EXISTS (SELECT FROM t WHERE t.z < max(s.n))'),
  -- Whole rows.
  ('SELECT ROW(j.*)::text FROM s LEFT JOIN (t JOIN u USING (k)) j ON j.k = s.k'),
  ('SELECT j::text FROM (s JOIN t USING (k)) j'),
  ('SELECT to_jsonb(x) FROM s LEFT JOIN (SELECT k, 1 AS one FROM t) x (p) ON p = s.k'),
  ('SELECT to_jsonb(x), count(*) FROM (SELECT k, w FROM s) x GROUP BY x'),
  ('SELECT to_jsonb(x) FROM (SELECT k, count(*) FROM s GROUP BY k) x'),
  ('SELECT json_agg(x ORDER BY x) FROM (SELECT k, n FROM s) x'),
  -- Joins and WITH.
  ('SELECT * FROM s NATURAL JOIN t'),
  ('SELECT n, t.k FROM s LEFT JOIN t ON s.k = 1'),
  ('SELECT n, t.k FROM s LEFT JOIN t ON t.k = (SELECT max(v) - 10 FROM u WHERE u.k = s.k)'),
  ('SELECT n FROM s WHERE (k, n) NOT IN (SELECT k, z FROM t)'),
  ('SELECT n, a FROM s LEFT JOIN (t LEFT JOIN LATERAL (SELECT z + s.n AS a) r ON z > 0) USING (k)'),
  ('SELECT r.* FROM s, unnest(ARRAY[k, n], ARRAY[w]) WITH ORDINALITY r (a, b, c)'),
  ('WITH c AS (TABLE t), d AS (SELECT n FROM s JOIN c USING (k)) '
   'SELECT n FROM d WHERE EXISTS (SELECT FROM c WHERE z = n)'),
  ('WITH c AS (SELECT 1 AS k) '
   'SELECT * FROM (WITH c AS (SELECT 2 AS k) SELECT n FROM s JOIN c USING (k)) x, c');

DO $$
DECLARE
  q queries;
BEGIN
  FOR q IN TABLE queries LOOP
    SET LOCAL search_path = shapes_plain, shapes;
    EXECUTE format('CREATE VIEW v%s AS %s', q.id, q.query);
    SET LOCAL search_path = shapes_live, shapes;
    EXECUTE format('CREATE VIEW v%s WITH (weir.continuous) AS %s', q.id, q.query);
  END LOOP;
END $$;
SELECT weir.sync();

CREATE FUNCTION contents(view text, OUT result text[]) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('SELECT array_agg(v::text ORDER BY v::text) FROM %s v', view) INTO result;
END $$;

-- Neither of these should find anything.
SELECT query, actual, expected
FROM queries, contents('shapes_live.v' || id) actual, contents('shapes_plain.v' || id) expected
WHERE actual IS DISTINCT FROM expected;
SELECT query, message FROM weir.dead_letters WHERE query::text LIKE 'shapes_live.%';

SET client_min_messages = warning;
DROP SCHEMA shapes, shapes_live, shapes_plain CASCADE;
