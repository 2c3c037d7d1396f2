-- A query that cannot be maintained is refused with 0A000, the construct's name and a hint.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA refusals;
SET search_path = refusals;
CREATE FOREIGN TABLE s (k int, n int, at timestamptz) SERVER weir;
CREATE FOREIGN TABLE other (k int) SERVER weir;
CREATE TABLE t (k int PRIMARY KEY, name text);

CREATE FUNCTION try(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  hint text;
BEGIN
  EXECUTE 'CREATE VIEW v WITH (weir.continuous) AS ' || query;
  DROP VIEW v;
  RETURN 'accepted';
EXCEPTION WHEN feature_not_supported THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  RETURN SQLERRM || E'\n  hint: ' || hint;
END $$;

-- No stream.
SELECT try('SELECT * FROM t');
SELECT try('SELECT k FROM s UNION ALL SELECT k FROM t');
SELECT try('SELECT k FROM t EXCEPT SELECT k FROM s');

-- A stream where its events would not drive the query.
SELECT try('SELECT name FROM t WHERE k IN (SELECT k FROM s)');
SELECT try('SELECT x FROM unnest(ARRAY(SELECT n FROM s)) x');
SELECT try('SELECT * FROM (VALUES (1), ((SELECT count(*) FROM s))) x');
SELECT try('SELECT name FROM t TABLESAMPLE bernoulli ((SELECT count(*) FROM s))');
SELECT try('SELECT a.name FROM t a JOIN t b ON b.k IN (SELECT k FROM s)');
SELECT try('SELECT name, n FROM t, LATERAL (SELECT sum(n) n FROM s WHERE s.k = t.k) x');
SELECT try('SELECT x FROM t, s JOIN LATERAL generate_series(1, t.k) x ON true');
SELECT try('SELECT name, n FROM t LEFT JOIN s USING (k)');
SELECT try('SELECT name, n FROM s FULL JOIN t USING (k)');
CREATE TABLE parent (k int) PARTITION BY LIST (k);
CREATE FOREIGN TABLE part PARTITION OF parent DEFAULT SERVER weir;
SELECT try('SELECT count(*) FROM parent');
SELECT try('SELECT n FROM s JOIN parent USING (k)');

-- Clauses, at any level above the stream.
SELECT try('SELECT n FROM s ORDER BY n LIMIT (SELECT 3)');
SELECT try('SELECT sum(n) FROM (SELECT n FROM s OFFSET -1) x');
SELECT try('SELECT DISTINCT ON (k) n FROM (SELECT * FROM s ORDER BY n) x');
SELECT try('SELECT n FROM s JOIN t USING (k) FOR SHARE OF t');
SELECT try('SELECT array_agg(n) FROM (SELECT n FROM s ORDER BY n) x, generate_series(1, n)');
SELECT try('SELECT count(*) FROM (SELECT n FROM s ORDER BY n) x');
SELECT try('WITH RECURSIVE r AS (SELECT n FROM s UNION SELECT n - 1 FROM r WHERE n > 0) TABLE r');
CREATE VIEW first_few AS SELECT * FROM s LIMIT 3 * random();
SELECT try('SELECT count(*) FROM first_few');
SELECT try('WITH c AS (SELECT k, random() r FROM t) '
           'SELECT a.r = b.r FROM s JOIN c a USING (k) JOIN c b USING (k)');
SELECT try('SELECT tableoid AS source FROM s');

-- State that cannot be stored.
CREATE FUNCTION anonymous(int) RETURNS record LANGUAGE plpgsql AS 'BEGIN RETURN ROW($1); END';
SELECT try('SELECT count(*) FROM s GROUP BY anonymous(k)');
SELECT try('SELECT count(DISTINCT anonymous(k)) FROM s');
SELECT try('SELECT n FROM s ORDER BY ROW(k, n)');

-- The clock, however it is reached.
SELECT try('SELECT count(*) FROM s WHERE at > now() - interval ''1 hour''');
SELECT try('SELECT age(at) FROM s');
SELECT try('SELECT n FROM s WHERE EXISTS (SELECT FROM t WHERE name = CURRENT_DATE::text)');
CREATE VIEW stamped AS SELECT k, clock_timestamp() AS seen FROM t;
SELECT try('SELECT seen FROM s JOIN stamped USING (k)');
CREATE FUNCTION today() RETURNS date STABLE LANGUAGE sql AS 'SELECT CURRENT_DATE';
SELECT try('SELECT today() FROM s');
SELECT try('SELECT n FROM s JOIN t ON name < today()::text || n');
SELECT try('SELECT n FROM s JOIN (SELECT k, today() FROM t) x ON x.k = s.k AND today = at');

-- The same clauses are welcome where they apply to tables alone.
SELECT try('SELECT n, r FROM s JOIN (SELECT k, rank() OVER (ORDER BY name) r FROM t) x USING (k)');
SELECT try('SELECT n FROM s WHERE k IN (SELECT k FROM t UNION SELECT 0 ORDER BY 1 LIMIT 3)');
SELECT try('SELECT DISTINCT k, count(*) FROM s GROUP BY k');

SET client_min_messages = warning;
DROP SCHEMA refusals CASCADE;
