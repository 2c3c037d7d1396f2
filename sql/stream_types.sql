-- A stream gives back exactly what a table would, whatever the column's type.
CREATE SCHEMA stream_types;
SET search_path = stream_types;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'it''s "ok"');
CREATE TYPE pair AS (m mood, f float8, at timestamptz, tags text[]);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN moods AS mood[];
CREATE TYPE mood_range AS RANGE (subtype = mood);
CREATE TABLE t (
  n int, b bool, c "char", i2 int2, i8 int8, f4 float4, f8 float8, num numeric, fixed numeric(9, 2),
  txt text, padded char(4), nm name, bin bytea, bits varbit, d date, tz timetz, ts timestamptz,
  span interval, id uuid, mac macaddr, net inet, pt point, js json, jb jsonb, doc tsvector,
  place tid, rel regclass, r numrange, mr int4multirange, grid int[], m mood, p pair, ps pair[],
  pos positive, ms moods, between_moods mood_range);
SELECT weir.execute(format('CREATE STREAM s (%s)',
                           string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', '
                                      ORDER BY attnum)))
FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0;

INSERT INTO t VALUES
  (1, true, '\377', -32768, -9223372036854775808, '-0', '-0', 1.000, -9999999.99, '', 'a', 'name',
   '\x00ff', '101', '-infinity', '23:59:59.999999+14', 'infinity', '1 mon -30 days',
   'ffffffff-0000-0000-0000-000000000001', '08:00:2b:01:02:03', '::1/64', '(NaN,-0)',
   '{"a":1,  "a":2}', '{"a": [1.10, null]}', 'a:1 b:2A', '(4294967295,65535)', 'pg_class', 'empty',
   '{[1,2),[5,9)}', '[0:1][-1:0]={{1,NULL},{3,4}}', 'it''s "ok"',
   ROW('sad', 0.1::float8 + 0.2::float8, '2020-02-03 04:05:06.789+00', '{"",NULL,"NULL"}'),
   ARRAY[NULL, ROW(NULL, NULL, NULL, NULL)]::pair[], 1, '{fine,NULL}', '[sad,fine]'),
  (2, false, 'x', 32767, 9223372036854775807, 'NaN', '4.9e-324', 'NaN', 0, 'é', '', '', '', '',
   '4713-01-01 BC', '00:00-15', '294276-12-31 23:59:59.999999+00', '-178000000 years', NULL, NULL,
   '10.0.0.1', '(1,2)', 'null', 'null', '', '(0,0)', 't', '(,1.50]', '{}', '{}', 'sad',
   ROW(NULL, NULL, NULL, NULL), '{}', 2147483647, '{}', 'empty');
INSERT INTO t (n) VALUES (3);
-- Values that are compressed, out of line, and larger than a batch.
INSERT INTO t (n, txt, bin, grid, p)
SELECT 4, repeat('compress', 100000), convert_to(string_agg(md5(i::text), ''), 'UTF8'),
       array_agg(i), ROW('fine', 1, NULL, array_agg(md5(i::text)))::pair
FROM generate_series(1, 50000) i;
-- Enough rows for every encoding, over several batches.
INSERT INTO t (n, b, i2, i8, f8, num, fixed, txt, ts, id, m)
SELECT i, i % 3 = 0, nullif(i % 7, 0), hashint8extended(i, 0), i / 7.0, i / 8.0, i / 100.0,
       'k' || i % 5, '2020-01-01'::timestamptz + i * interval '1 s', md5(i::text)::uuid,
       (enum_range(NULL::mood))[i % 4]
FROM generate_series(5, 9000) i;

-- The writer's settings leave no trace in what is stored.
SET DateStyle = 'SQL, DMY';
SET extra_float_digits = -10;
INSERT INTO s SELECT * FROM t;
RESET DateStyle;
RESET extra_float_digits;

-- Nor does a stored value depend on the table that it came from.
CREATE TABLE expected AS SELECT n, md5(t::text) AS digest FROM t;
TRUNCATE t;
SELECT count(*) AS events, count(*) FILTER (WHERE md5(s::text) = digest) AS same
FROM s FULL JOIN expected USING (n);

-- PL/pgSQL holds an array in an expanded form.
DO $$
DECLARE a int[] := '{1}';
BEGIN
  a[2] := 2;
  INSERT INTO s (n, grid) VALUES (-1, a);
END $$;
SELECT grid FROM s WHERE n = -1;
INSERT INTO s (pos) VALUES (0);

SELECT weir.execute('CREATE STREAM nothing ()');
INSERT INTO nothing DEFAULT VALUES;
INSERT INTO nothing SELECT FROM generate_series(1, 5000);
SELECT count(*) FROM nothing;

SET client_min_messages = warning;
DROP SCHEMA stream_types CASCADE;
