-- What emit, ttl and stacked windows refuse, and the operators that windows are planned to.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA window_plans;
SET search_path = window_plans;
CREATE FOREIGN TABLE s (ts timestamptz, other timestamptz, k int, n int) SERVER weir
  OPTIONS (event_time 'ts');

CREATE FUNCTION try(query text, options text DEFAULT '') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  hint text;
  operators text;
BEGIN
  PERFORM weir.execute(format('CREATE CONTINUOUS VIEW v %s AS %s',
                              'WITH (' || nullif(options, '') || ')', query));
  SELECT string_agg(replace(line, ': vectorized', ''), E'\n') INTO operators
  FROM weir.explain('v') line WHERE line NOT LIKE 'scan %';
  DROP VIEW v;
  RETURN operators;
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  RETURN SQLSTATE || ' ' || SQLERRM || E'\n  hint: ' || hint;
END $$;

-- Panes serve where every aggregate can be merged, and nothing else needs the windows.
SELECT try($$SELECT k, max(n) FROM sliding(s, '1 hour', slide => '1 s') GROUP BY k$$);
SELECT try($$SELECT count(DISTINCT n) FROM sliding(s, '1 hour', slide => '1 s')$$);
SELECT try($$SELECT window_end, sum(n) FROM hop(s, '1 s', '1 hour') WHERE k > 0 GROUP BY 1$$,
           'emit = final');
SELECT try($$SELECT window_end, max(window_end - ts) FROM hop(s, '1 s', '1 min') GROUP BY 1$$);
SELECT try($$SELECT granularity, window_start, sum(n)
             FROM tilt(s, levels => ARRAY['1 min', '1 hour']) GROUP BY 1, 2$$);
SELECT try($$WITH m AS (SELECT window_start, avg(n) FROM tumble(s, '1 min') GROUP BY 1)
             SELECT window_start, weir.combine(avg) FROM tumble(m, '1 hour') GROUP BY 1$$,
           'emit = final');

-- emit = 'final'
SELECT try('SELECT count(*) FROM s', 'emit = final');
SELECT try('SELECT n FROM s', 'emit = final');
SELECT try($$SELECT window_start FROM tumble(s, other, '1 min')$$, 'emit = final');
SELECT try($$SELECT k, count(*) FROM tumble(s, '1 min') GROUP BY k$$, 'emit = final');
SELECT try($$SELECT count(*) FROM tumble(s, '1 min') GROUP BY ROLLUP (window_start)$$,
           'emit = final');
SELECT try($$SELECT count(*) FROM tilt(s, levels => ARRAY['1 min', '1 hour'])
             GROUP BY window_start$$, 'emit = final');
SELECT try($$SELECT count(*) FROM sliding(s, '1 min')$$, 'emit = final');
SELECT try($$SELECT lead(n) OVER (PARTITION BY k) FROM tumble(s, '1 s')$$, 'emit = final');
-- A group of b comes out when its hop closes, long after its second has.
SELECT try($$WITH a AS (SELECT window_start AS second, count(*) FROM tumble(s, '1 s') GROUP BY 1),
                  b AS (SELECT second, sum(count) FROM hop(a, second, '1 s', '5 s')
                        GROUP BY second, window_start)
             SELECT second, sum(sum) FROM b GROUP BY 1$$, 'emit = final');

-- A clock.
SELECT try($$SELECT count(*) FROM sliding(s, other, '1 min')$$);
SELECT try($$SELECT count(*) FROM sliding(s, weir.arrival_time(), '1 min')$$);

SELECT try($$SELECT weir.arrival_time(), count(*) FROM s$$);
SELECT try($$SELECT max(weir.arrival_time()) FROM (SELECT count(*) FROM s GROUP BY k) x$$);

-- Windows over windows.
SELECT try($$WITH m AS (SELECT max(ts) FROM tumble(s, '1 min') GROUP BY window_start)
             SELECT count(*) FROM tumble(m, max, '1 hour') GROUP BY window_start$$, 'emit = final');
SELECT try($$WITH m AS (SELECT window_start, count(*) FROM tumble(s, '1 min') GROUP BY 1)
             SELECT sum(count) FROM sliding(m, window_start, '1 hour')$$);
SELECT try($$WITH m AS (SELECT k, count(*) FROM s GROUP BY 1)
             SELECT window_start FROM tumble(m, '1 hour')$$);
SELECT try($$WITH m AS (SELECT * FROM sliding(s, '1 hour')) SELECT n FROM sliding(m, '1 min')$$);
SELECT try($$SELECT weir.combine(c) FROM (SELECT count(DISTINCT n) c FROM s GROUP BY k) x$$);
SELECT try($$SELECT weir.combine(c) FROM (SELECT count(n) + 1 c FROM s GROUP BY k) x$$);
SELECT try('SELECT n FROM s, generate_series(1, 2), weir.last_rows(2)');

-- A row must leave with the values that it came with.
CREATE TYPE mood AS ENUM ('good');
CREATE FUNCTION name_of(anyelement) RETURNS text STABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
SELECT try('SELECT sum(c) FROM (SELECT k, count(*) c FROM s GROUP BY k) x GROUP BY name_of(k)');
SELECT try($$SELECT count(*) FROM (SELECT max(k::text::mood) AS m FROM s) x GROUP BY m::text$$);
SELECT try($$SELECT count(*) FROM session(s, '1 min') GROUP BY name_of(window_end)$$);
SELECT try($$SELECT max(name_of(window_end)) FROM session(s, '1 min') GROUP BY window_start$$,
           'emit = final');

-- ttl
SELECT try('SELECT ts FROM s', $$ttl = '1 day'$$);
SELECT try('SELECT ts FROM s', $$ttl_column = 'ts'$$);
SELECT try('SELECT ts FROM s', $$ttl = '0', ttl_column = 'ts'$$);
SELECT try('SELECT ts FROM s', $$ttl = '1 month', ttl_column = 'ts'$$);
SELECT try('SELECT ts FROM s', $$ttl = '1 day', ttl_column = 'n'$$);
SELECT try('SELECT n FROM s', $$ttl = '1 day', ttl_column = 'n'$$);
SELECT try('SELECT k, to_timestamp(sum(n)) AS t FROM s GROUP BY k',
           $$ttl = '1 day', ttl_column = 't'$$);
SELECT try($$SELECT ts FROM sliding(s, '1 hour')$$, $$ttl = '1 day', ttl_column = 'ts'$$);
SELECT try($$SELECT k, max(ts) FROM session(s, '1 min') GROUP BY k$$,
           $$ttl = '1 day', ttl_column = 'max'$$);

CREATE VIEW v WITH (weir.continuous, weir.ttl = '1 day', weir.ttl_column = 'ts') AS SELECT ts FROM s;
ALTER VIEW v SET (weir.ttl = '1 hour');
ALTER VIEW v SET (weir.ttl = '2 hours');
ALTER VIEW v RESET (weir.ttl);
ALTER VIEW v SET (weir.ttl_column = 'other');
ALTER VIEW v SET (weir.emit = 'final');
DROP VIEW v;

-- A window reads the event time even if it does not name it.
CREATE ROLE regress_weir_windows;
GRANT ALL ON SCHEMA window_plans TO regress_weir_windows;
GRANT SELECT (n) ON s TO regress_weir_windows;
SET ROLE regress_weir_windows;
SELECT try($$SELECT window_start, n FROM tumble(s, '1 min')$$);
SELECT try($$SELECT n FROM s$$);
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA window_plans CASCADE;
DROP ROLE regress_weir_windows;
