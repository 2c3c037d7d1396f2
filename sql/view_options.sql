-- What a continuous view offers beside its SELECT: options, TRUNCATE, indexes and monitoring.
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
CREATE SCHEMA view_options;
SET search_path = view_options;
CREATE FOREIGN TABLE s (k text, n int) SERVER weir;
INSERT INTO s VALUES ('a', 1), ('b', 2);

-- start, every, PAUSE and RESUME.
CREATE VIEW earliest WITH (weir.continuous) AS SELECT sum(n) FROM s;
CREATE VIEW latest WITH (weir.continuous, weir.start = 'latest') AS SELECT sum(n) FROM s;
CREATE VIEW hourly WITH (weir.continuous, weir.every = '1 hour') AS SELECT sum(n) FROM s;
INSERT INTO s VALUES ('a', 10);
SELECT weir.sync();
SELECT * FROM earliest, latest, hourly;
SELECT weir.execute('ALTER CONTINUOUS VIEW latest PAUSE');
INSERT INTO s VALUES ('a', 100);
SELECT weir.sync();
SELECT * FROM earliest, latest, hourly;
SELECT name, state, events_in, lag_events, lag > '0', state_bytes > 0, shed_events, last_error
  FROM weir.queries WHERE name IN ('earliest'::regclass, 'latest'::regclass) ORDER BY name::text;
TRUNCATE s;
SELECT name, events, bytes > 0 FROM weir.streams WHERE name = 's'::regclass;
SELECT weir.execute('ALTER CONTINUOUS VIEW latest RESUME');
CREATE VIEW partial WITH (weir.continuous) AS SELECT sum(n) FROM s;
SELECT weir.sync();
SELECT * FROM latest, partial;
DROP VIEW earliest, latest, hourly, partial;

-- TRUNCATE forgets the state, distinct values and dead letters too, and goes on from there.
CREATE VIEW v WITH (weir.continuous, weir.start = 'latest') AS
  SELECT count(DISTINCT k), sum(6 / n), array_agg(n ORDER BY n) FROM s;
INSERT INTO s VALUES ('a', 1), ('b', 0);
SELECT weir.sync();
BEGIN;
TRUNCATE v;
TABLE v;
ROLLBACK;
SELECT *, (SELECT count(*) FROM weir.dead_letters WHERE query = 'v'::regclass) FROM v;
INSERT INTO s VALUES ('c', 6);
TRUNCATE v, s;
INSERT INTO s VALUES ('a', 2);
SELECT weir.sync();
SELECT *, (SELECT count(*) FROM weir.dead_letters WHERE query = 'v'::regclass) FROM v;
DROP VIEW v;
TRUNCATE s;

-- Writes are refused.
CREATE VIEW v WITH (weir.continuous, weir.start = 'latest') AS SELECT k, sum(n) AS total FROM s GROUP BY k;
CREATE VIEW above AS TABLE v;
INSERT INTO v VALUES ('a', 1);
UPDATE v SET total = 0;
WITH gone AS (DELETE FROM v RETURNING k) TABLE gone;
\set VERBOSITY sqlstate
DELETE FROM above;
COPY v FROM STDIN;
a	1
\.
\set VERBOSITY default

-- Indexes.
CREATE FUNCTION indexes_used(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE plan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
  RETURN CASE WHEN plan @? '$.**."Node Type" ? (@ == "Seq Scan")' THEN 'a sequential scan'
              ELSE (SELECT string_agg(DISTINCT regexp_replace(name #>> '{}', '.*\$', ''), ', ')
                    FROM jsonb_path_query(plan, '$.**."Index Name"') name) END;
END $$;
CREATE VIEW by_n WITH (weir.continuous, weir.start = 'latest') AS SELECT n, count(*) FROM s GROUP BY n;
INSERT INTO s SELECT 'k' || i, i FROM generate_series(1, 20000) i;
SELECT string_agg(md5(i::text), '') AS long FROM generate_series(1, 1000) i \gset
INSERT INTO s VALUES (:'long', -1), (:'long' || 'x', -2), (:'long', -3);
SELECT weir.sync();
SELECT indexes_used('SELECT * FROM by_n WHERE n = 7') ~ 'key';
SELECT indexes_used($$SELECT * FROM v WHERE k = 'k7'$$) ~ 'key';
SELECT indexes_used('SELECT * FROM (VALUES (7), (8)) x (n) JOIN by_n USING (n)') ~ 'key';
SELECT indexes_used($$SELECT * FROM (VALUES ('k7'), ('k8')) x (k) JOIN v USING (k)$$) ~ 'key';
SELECT total FROM v WHERE k IN ('k7', :'long') ORDER BY 1;

CREATE INDEX doubled ON v ((v.total * 2));
CREATE INDEX CONCURRENTLY negative ON v (total) WHERE total < 0;
CREATE INDEX IF NOT EXISTS negative ON v (total);
INSERT INTO s VALUES ('k7', -10);
SELECT weir.sync();
SELECT indexes_used('SELECT k FROM v WHERE total * 2 = -6') ~ 'doubled', k FROM v WHERE total * 2 = -6;
SELECT indexes_used('SELECT k FROM v WHERE total = -3') ~ 'negative', k FROM v WHERE total = -3;
CREATE UNIQUE INDEX ON v (k);
CREATE INDEX ON v (weir_state);
CREATE INDEX ON v ((v IS NULL));
ALTER INDEX doubled RENAME TO twice;
ALTER INDEX view_options.twice SET (fillfactor = 50);
COMMENT ON INDEX twice IS 'for doubles';
SELECT reloptions, obj_description(oid) FROM pg_class WHERE relname = 'twice';
ALTER INDEX twice OWNER TO CURRENT_USER;
DROP INDEX public.twice;
DROP INDEX twice;
DROP INDEX CONCURRENTLY negative;
SELECT count(*) FROM pg_class WHERE relname IN ('twice', 'negative');

-- An index sees no group that HAVING leaves out, and its name is unique across schemas.
CREATE VIEW public.view_options_large WITH (weir.continuous) AS
  SELECT k, sum(n) FROM s WHERE n < 0 GROUP BY k HAVING sum(n) < -5;
CREATE INDEX inverse ON public.view_options_large ((1 / coalesce(sum, 0)));
INSERT INTO s VALUES ('c', -4);
SELECT weir.sync();
INSERT INTO s VALUES ('c', -4);
SELECT weir.sync();
SELECT * FROM public.view_options_large ORDER BY k;
CREATE INDEX IF NOT EXISTS inverse ON v (total);
DROP VIEW above, v, by_n, public.view_options_large;

-- Settings are those of the CREATE, and a volatile function is called once for each event.
CREATE FOREIGN TABLE times (t timestamptz, f float8, b bytea) SERVER weir;
CREATE SEQUENCE calls;
BEGIN;
SET LOCAL TimeZone = 'Asia/Tokyo';
SET LOCAL DateStyle = 'German';
SET LOCAL IntervalStyle = 'iso_8601';
SET LOCAL extra_float_digits = -12;
SET LOCAL bytea_output = 'escape';
CREATE VIEW fixed WITH (weir.continuous) AS
  SELECT t::date::text AS day, (t - '2024-01-01')::text AS since, f::text, b::text FROM times;
COMMIT;
CREATE VIEW numbered WITH (weir.continuous) AS
  SELECT count(DISTINCT a), bool_and(a = b) FROM (SELECT c AS a, c AS b FROM (SELECT nextval('calls') AS c FROM times) x) y;
INSERT INTO times SELECT '2024-01-01 20:00Z', pi(), 'ab' FROM generate_series(1, 3);
SELECT weir.sync();
SELECT DISTINCT * FROM fixed;
SELECT *, (SELECT last_value FROM calls) FROM numbered;

-- The benchmarks' queries run on kernels alone.
CREATE FOREIGN TABLE events (ts timestamptz, user_id int, url text, amount int) SERVER weir;
CREATE TABLE users (id int PRIMARY KEY, country text);
CREATE VIEW w1 WITH (weir.continuous) AS SELECT url, count(*), sum(amount), avg(amount) FROM events GROUP BY url;
CREATE VIEW w2 WITH (weir.continuous) AS SELECT user_id, count(*), sum(amount) FROM events GROUP BY user_id;
CREATE VIEW w4 WITH (weir.continuous) AS
  SELECT country, count(*), sum(amount) FROM events JOIN users ON id = user_id GROUP BY country;
CREATE VIEW hashed WITH (weir.continuous) AS SELECT md5(url) FROM events;
SELECT v, bool_and(line ~ ': vectorized'), string_agg(substring(line, 'fallback: [^;]*'), ''), bool_or(line ~ 'shared with 3')
  FROM unnest('{w1,w2,w4,hashed}'::regclass[]) v, weir.explain(v) line GROUP BY v ORDER BY v;
SELECT weir.explain('users');

SET client_min_messages = warning;
DROP SCHEMA view_options CASCADE;
