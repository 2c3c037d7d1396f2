-- A window that makes no sense is refused at CREATE, in the terms of the call that was typed.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA window_refusals;
SET search_path = window_refusals;
CREATE FOREIGN TABLE s (k int, ts timestamptz, naive timestamp, day date) SERVER weir
  OPTIONS (event_time 'ts');
CREATE TABLE t (ts timestamptz);
CREATE VIEW of_table AS TABLE t;
CREATE FUNCTION a_minute() RETURNS interval IMMUTABLE LANGUAGE plpgsql
  AS $$BEGIN RAISE 'user code ran'; END$$;

CREATE FUNCTION try(item text, head text DEFAULT '') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  hint text;
BEGIN
  EXECUTE format('CREATE VIEW v WITH (weir.continuous) AS %s SELECT count(*) FROM %s', head, item);
  DROP VIEW v;
  RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  RETURN SQLSTATE || ' ' || SQLERRM || coalesce(E'\n  hint: ' || nullif(hint, ''), '');
END $$;

-- The source.
SELECT try($$tumble()$$);
SELECT try($$tumble('s', '1 min')$$);
SELECT try($$tumble((SELECT k FROM s), '1 min')$$);
SELECT try($$tumble(nothing, '1 min')$$);
SELECT try($$tumble(t, ts, '1 min')$$);
SELECT try($$sliding(of_table, '1 min')$$);
SELECT try($$last_rows(c, 1)$$, 'WITH unused AS (TABLE s), c AS (TABLE t)');
SELECT try($$b$$, 'WITH RECURSIVE b AS (SELECT * FROM last_rows(a, 1)), a AS (TABLE s)');

-- The form of the call.
SELECT try($$tumble(s)$$);
SELECT try($$tumble(s, ts)$$);
SELECT try($$hop(s, ts, '1 min')$$);
SELECT try($$sliding(s, '1 min', '1 s')$$);
SELECT try($$last_rows(s, 2, k)$$);
SELECT try($$tumble(s, '1 min', zone => 'UTC')$$);
SELECT try($$batch_rows(s, 2, ts => ts)$$);
SELECT try($$session(s, '1 min', gap => '2 min')$$);
SELECT try($$tumble(s, ts, '1 min', ts => ts)$$);
SELECT try($$tumble(s, size => '1 min', ts)$$);
SELECT try($$tumble(s, '1 min') WITH ORDINALITY$$);
SELECT try($$ROWS FROM (generate_series(1, 2), tumble(s, '1 min'))$$);
SELECT try($$last_rows(s, 1) x (a, b, c, d, e)$$);
SELECT try($$changes(s)$$);

-- Types.
SELECT try($$tumble(s, k, '1 min')$$);
SELECT try($$tumble(s, day, '1 day')$$);
SELECT try($$tumble(s, ts => 'ts', size => '1 day')$$);
SELECT try($$tumble(s, 60)$$);
SELECT try($$tumble(s, naive, '1 day', origin => timestamptz '2024-01-01')$$);
SELECT try($$tumble(s, '1 day', origin => date '2024-01-01')$$);
SELECT try($$first_rows(s, 1.5)$$);
SELECT try($$last_rows(s, 1, partition_by => 'k')$$);

-- Values.
SELECT try($$tumble(s, '0 s')$$);
SELECT try($$tumble(s, NULL)$$);
SELECT try($$tumble(s, '1 day', timezone => 'Mars/Olympus')$$);
SELECT try($$tumble(s, naive, '1 day', timezone => 'UTC')$$);
SELECT try($$hop(s, '1 ms', '1 hour')$$);
SELECT try($$session(s, '1 month')$$);
SELECT try($$session(s, -interval '1 min')$$);
SELECT try($$sliding(s, '1 year')$$);
SELECT try($$sliding(s, '1 min', slide => NULL)$$);
SELECT try($$last_rows(s, 0)$$);
SELECT try($$batch_rows(s, NULL)$$);
SELECT try($$tilt(s, levels => ARRAY[])$$);
SELECT try($$tilt(s, levels => NULL)$$);
SELECT try($$tilt(s, levels => ARRAY['1 min', NULL])$$);
SELECT try($$tilt(s, levels => ARRAY['1 day', '24 hours'])$$);
SELECT try(format('tilt(s, levels => %L)', array_agg(i * interval '1 s')))
FROM generate_series(1, 17) i;

-- Planning runs no user code, and reads no setting.
SELECT try($$last_rows(s, k)$$);
SELECT try($$sliding(s, a_minute())$$);
SELECT try($$tumble(s, a_minute())$$);
SELECT try($$session(s, current_setting('work_mem')::interval)$$);

-- An error points at what was typed.
CREATE VIEW v WITH (weir.continuous) AS SELECT k FROM tumble(s, tss, '1 min');
CREATE VIEW v WITH (weir.continuous) AS SELECT k FROM tumble(s, '1 mni');
CREATE VIEW v WITH (weir.continuous) AS SELECT k FROM hop(s, '1 s', '0 s');
SELECT weir.execute($$CREATE CONTINUOUS VIEW v AS SELECT k FROM tumble(s, sise => '1 s')$$);

SET client_min_messages = warning;
DROP SCHEMA window_refusals CASCADE;
