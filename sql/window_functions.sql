-- weir.tumble() and weir.hop() in ordinary SQL.
\pset format unaligned
\pset tuples_only on
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';

-- Half-open, and aligned to the Unix epoch, before it too.
SELECT t, w.* FROM unnest('{2024-05-01 10:04:59.999999, 2024-05-01 10:05, 1969-12-31 23:59:59,
                            NULL}'::timestamptz[]) t, weir.tumble(t, '5 min') w;
SELECT * FROM weir.tumble('2024-05-01 10:00', '7 days');
SELECT * FROM weir.tumble('2024-05-01 10:00', '7 days', origin => '2030-01-07');
SELECT *, pg_typeof(window_start) FROM weir.tumble(timestamp '2024-05-01 10:00', '1 day');
SELECT weir.tumble(ts => '2024-05-01 10:00', size => '1 day 12 hours');

-- Months and years.
SELECT * FROM weir.tumble('2024-02-29 12:00', '3 months');
SELECT * FROM weir.tumble('0001-06-01 BC', '1 year');
SELECT * FROM weir.tumble('2024-03-01', '1 month', origin => '2023-01-31');

-- Local days of 23 and 25 hours, with no midnight, with two, and a day that never was.
SELECT zone, w.*
FROM (VALUES (timestamptz '2024-03-10 12:00', 'America/New_York'),
             ('2024-11-03 12:00', 'America/New_York'), ('2018-11-04 12:00', 'America/Sao_Paulo'),
             ('2023-11-05 05:30', 'America/Havana'), ('2011-12-30 09:59', 'Pacific/Apia'),
             ('2011-12-30 10:00', 'Pacific/Apia'), ('2024-05-01 12:00', 'Asia/Kolkata')) v (t, zone),
     weir.tumble(t, '1 day', timezone => zone) w;

-- An hour that repeats has its own windows. Longer ones keep to the local clock.
SELECT size::text, w.*
FROM unnest('{1 hour, 6 hours}'::interval[]) size,
     unnest('{2024-11-03 05:30, 2024-11-03 06:30}'::timestamptz[]) t,
     weir.tumble(t, size, timezone => 'America/New_York') w
ORDER BY size, t;
SELECT * FROM weir.tumble('2024-05-01 12:00', '1 hour', timezone => 'Asia/Kathmandu');
SELECT * FROM weir.tumble('2024-07-01 12:00', '1 day', '2024-01-01 06:00-05', 'America/New_York');

-- The session's zone does not count.
SET TimeZone = 'Asia/Tokyo';
SELECT * FROM weir.tumble('2024-05-01 00:00', '1 day');
SET TimeZone = 'UTC';

-- A hop's size need not be a multiple of its slide, or as long.
SELECT * FROM weir.hop('2024-05-01 10:00', '10 min', '25 min');
SELECT t, w.* FROM unnest('{2024-05-01 10:04, 2024-05-01 10:05}'::timestamptz[]) t
  LEFT JOIN weir.hop(t, '10 min', '5 min') w ON true;
SELECT * FROM weir.hop('2024-05-01', '1 month', '3 months', timezone => 'Europe/Paris');
SELECT count(*), min(window_start) FROM weir.hop('2023-02-28', '1 day', '1 month');
SELECT count(*) FROM weir.hop('2024-05-01', '1 s', '10000 s');

CREATE FUNCTION pg_temp.try(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  hint text;
BEGIN
  EXECUTE 'SELECT * FROM weir.' || call;
  RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  RETURN SQLSTATE || ' ' || SQLERRM || coalesce(E'\n  hint: ' || nullif(hint, ''), '');
END $$;

SELECT pg_temp.try($$tumble(now(), '0')$$);
SELECT pg_temp.try($$tumble(now(), '-1 hour')$$);
SELECT pg_temp.try($$tumble(now(), NULL)$$);
SELECT pg_temp.try($$tumble(now(), '1 day -1 hour')$$);
SELECT pg_temp.try($$tumble(now(), '1 month 1 day')$$);
SELECT pg_temp.try($$tumble(now(), '2000000000 days')$$);
SELECT pg_temp.try($$tumble(now(), '1 day', timezone => 'Mars/Olympus')$$);
SELECT pg_temp.try($$tumble(localtimestamp, '1 day', timezone => 'UTC')$$);
SELECT pg_temp.try($$tumble(now(), '1 day', origin => 'infinity')$$);
SELECT pg_temp.try($$tumble('-infinity', '1 day')$$);
SELECT pg_temp.try($$tumble('294276-12-31', '1 year')$$);
SELECT pg_temp.try($$tumble('4714-11-25 BC', '1 month', timezone => 'Asia/Tokyo')$$);
SELECT pg_temp.try($$hop(now(), '0', '1 hour')$$);
SELECT pg_temp.try($$hop(now(), '1 s', '10001 s')$$);
SELECT pg_temp.try($$hop(now(), '12 hours', '1 month')$$);
SELECT pg_temp.try($$arrival_time()$$);
SELECT pg_temp.try($$session(now(), '1 min')$$);
