-- A subquery or a set operation that cannot be maintained is refused by name.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA subquery_refusals;
SET search_path = subquery_refusals;
CREATE FOREIGN TABLE a (k int, x int) SERVER weir;
CREATE FOREIGN TABLE b (k int, x int) SERVER weir;
CREATE TABLE t (k int);

CREATE FUNCTION try(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM weir.execute('CREATE CONTINUOUS VIEW v AS ' || query);
  DROP VIEW v;
  RETURN 'accepted';
EXCEPTION WHEN feature_not_supported THEN
  RETURN SQLERRM;
END $$;

-- Tables.
SELECT try('SELECT k FROM a EXCEPT ALL SELECT k FROM t');
SELECT try('SELECT k FROM a UNION (SELECT 1 EXCEPT SELECT k FROM t)');
SELECT try('SELECT 1 FROM (VALUES (1)) v, t, LATERAL (SELECT count(*) FROM a WHERE x = t.k) l');
SELECT try('SELECT x FROM a WHERE EXISTS (SELECT FROM t WHERE k IN (SELECT k FROM b))');
SELECT try('SELECT x FROM a WHERE x IN (SELECT k FROM t UNION SELECT x FROM b WHERE k = a.k)');

-- Places.
SELECT try('SELECT g FROM a, generate_series(1, (SELECT max(x) FROM b)) g');
SELECT try('SELECT a.x FROM a LEFT JOIN b ON b.x IN (SELECT x FROM a c WHERE c.k = a.k)');
SELECT try('SELECT a.x FROM a LEFT JOIN t ON t.k IN (SELECT x FROM b)');
SELECT try('SELECT a.x FROM a, b LEFT JOIN LATERAL (SELECT FROM b c WHERE c.k = a.k) l ON true');

-- Correlation.
SELECT try('SELECT x FROM a WHERE x IN (SELECT sum(x) FROM b WHERE k = a.k GROUP BY ROLLUP (x))');
SELECT try('SELECT (SELECT sum(x) FROM b WHERE k = a.k OFFSET 1) FROM a');
SELECT try('SELECT (SELECT x FROM b WHERE k = a.k ORDER BY x LIMIT a.x) FROM a');
SELECT try('SELECT (SELECT x FROM b WHERE k = a.k UNION SELECT 1 LIMIT 1) FROM a');
SELECT try('SELECT (SELECT count(*) FROM (SELECT x FROM b WHERE k = a.k) c, weir.last_rows(2)) '
           'FROM a');

-- Values.
SELECT try('SELECT x FROM a WHERE x NOT IN (SELECT x FROM b WHERE random() < 0.5)');
SELECT try('SELECT (SELECT sum(x) FROM b WHERE k = a.k * random()) FROM a');
SELECT try('SELECT (SELECT sum(x) FROM b WHERE k < r) FROM (SELECT random() r FROM a) a');
SELECT try('SELECT to_json((SELECT ROW(k, x) FROM b)) FROM a');

DROP SCHEMA subquery_refusals CASCADE;
