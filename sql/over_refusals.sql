-- A window function that cannot be right on a stream is refused at CREATE.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA over_refusals;
SET search_path = over_refusals;
CREATE FOREIGN TABLE s (k int, n int, at timestamptz, other timestamptz)
  SERVER weir OPTIONS (event_time 'at');

CREATE FUNCTION try(query text, options text = '') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  hint text;
BEGIN
  EXECUTE format('CREATE VIEW v WITH (weir.continuous%s) AS %s', options, query);
  DROP VIEW v;
  RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  RETURN concat_ws(E'\n  hint: ', SQLSTATE || ' ' || SQLERRM, nullif(hint, ''));
END $$;

-- Frames that reach into the future.
SELECT try('SELECT count(*) OVER () FROM s');
SELECT try('SELECT sum(n) OVER (ORDER BY at ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM s');
SELECT try('SELECT sum(n) OVER (ORDER BY at GROUPS 1 PRECEDING) FROM s');
SELECT try('SELECT sum(n) OVER (ROWS 3 PRECEDING EXCLUDE CURRENT ROW) FROM s');
SELECT try('SELECT ntile(4) OVER (ORDER BY at) FROM s');
SELECT try('SELECT lag(n) OVER (ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM s');

-- Other orders.
SELECT try('SELECT lag(n) OVER (ORDER BY n) FROM s');
SELECT try('SELECT lag(n) OVER (ORDER BY at DESC) FROM s');
SELECT try('SELECT lag(n) OVER (ORDER BY at, n) FROM s');
SELECT try('SELECT lag(n) OVER (ORDER BY other) FROM s');
SELECT try('SELECT lag(n) OVER (ORDER BY at) a, lag(n) OVER (ORDER BY other) b FROM s');
SELECT try('SELECT rank() OVER () FROM s');
SELECT try('SELECT lag(n) OVER () FROM (SELECT n FROM s ORDER BY n) x');

-- Offsets and arguments.
SELECT try('SELECT lag(n, k) OVER () FROM s');
SELECT try('SELECT sum(n) OVER (ROWS (SELECT 1) PRECEDING) FROM s');
SELECT try('SELECT sum(n) OVER (ROWS NULL PRECEDING) FROM s');
SELECT try('SELECT sum(n) OVER (ROWS -1 PRECEDING) FROM s');
SELECT try($$SELECT sum(n) OVER (ORDER BY at RANGE '-1 hour' PRECEDING) FROM s$$);
SELECT try('SELECT nth_value(n, 0) OVER (ORDER BY at) FROM s');
SELECT try('SELECT json_agg(ROW(k, n)) OVER (ROWS 2 PRECEDING) FROM s');
SELECT try($$SELECT jsonb_object_agg('n', n) OVER (ROWS 1 + 1 PRECEDING) FROM s$$);

-- Rows that are not events, or not in the order that the window needs.
SELECT try('SELECT sum(count(*)) OVER (ROWS 1 PRECEDING) FROM s GROUP BY k');
SELECT try('SELECT lag(c) OVER () FROM (SELECT count(*) c FROM s GROUP BY k) x');
SELECT try($$SELECT lag(n) OVER () FROM s, LATERAL weir.sliding(at, '1 hour') w$$);
SELECT try('SELECT lead(n) OVER () a, lead(n) OVER (PARTITION BY k) b FROM s');
SELECT try('SELECT lead(n) OVER () a, lag(n) OVER (ORDER BY at) b FROM s');
SELECT try('SELECT lag(n) OVER () FROM (SELECT lag(n) OVER (ORDER BY at) n FROM s) x');
SELECT try('SELECT lag(n) OVER (ORDER BY at) FROM (SELECT at, lead(n) OVER () n FROM s) x');
SELECT try($$SELECT window_start, sum(n) FROM (
               SELECT window_start, lead(n) OVER (ORDER BY at) n
               FROM s, LATERAL weir.tumble(at, '1 hour') w) x
             GROUP BY 1$$, $$, weir.emit = 'final'$$);

SET client_min_messages = warning;
DROP SCHEMA over_refusals CASCADE;
