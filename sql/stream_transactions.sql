-- A transaction's events gather in memory and are spilled 4096 at a time. Savepoints and readers
-- must not be able to tell.
CREATE SCHEMA stream_transactions;
SET search_path = stream_transactions;
\pset format unaligned
\pset tuples_only on
SELECT weir.execute('CREATE STREAM s (n int)');
CREATE FUNCTION put(first int, last int) RETURNS void LANGUAGE sql AS
  'INSERT INTO s SELECT generate_series(first, last)';
-- The stream's runs of consecutive numbers, in its order.
CREATE VIEW runs AS
  SELECT string_agg(first || '-' || last, ' ' ORDER BY place)
  FROM (SELECT min(n) AS first, max(n) AS last, min(place) AS place
        FROM (SELECT n, row_number() OVER () AS place FROM s) numbered GROUP BY n - place) grouped;

BEGIN;
SELECT put(1, 5000);
ROLLBACK;
SELECT count(*) FROM s;

-- Each size on either side of a savepoint that is rolled back, or released.
DO $$
DECLARE
  sizes int[] := '{0, 1, 4095, 4096, 4097}';
  before int;
  inside int;
  keep bool;
  total int;
BEGIN
  FOREACH before IN ARRAY sizes LOOP
    FOREACH inside IN ARRAY sizes LOOP
      FOREACH keep IN ARRAY '{f, t}'::bool[] LOOP
        PERFORM put(1, before);
        BEGIN
          PERFORM put(before + 1, before + inside);
          IF NOT keep THEN RAISE division_by_zero; END IF;
        EXCEPTION WHEN division_by_zero THEN
        END;
        total := before + inside * keep::int + 1;
        PERFORM put(total, total);
        ASSERT (TABLE runs) = '1-' || total, format('open: %s %s %s', before, inside, keep);
        COMMIT;
        ASSERT (TABLE runs) = '1-' || total, format('committed: %s %s %s', before, inside, keep);
        TRUNCATE s;
        COMMIT;
      END LOOP;
    END LOOP;
  END LOOP;
END $$;

BEGIN;
SELECT put(1, 4000);
SAVEPOINT a;
SELECT put(10001, 10100);
SAVEPOINT b;
SELECT put(20001, 29000);
RELEASE b;
TABLE runs;
ROLLBACK TO a;
SAVEPOINT c;
SAVEPOINT d;
SELECT put(30001, 35000);
RELEASE c;
SELECT put(40001, 40002);
COMMIT;
TABLE runs;
TRUNCATE s;

-- A subtransaction for each row, of which every 5000th fails after writing.
DO $$
BEGIN
  FOR i IN 1..12000 LOOP
    BEGIN
      INSERT INTO s VALUES (i);
      PERFORM 1 / (i % 5000);
    EXCEPTION WHEN division_by_zero THEN
    END;
  END LOOP;
END $$;
TABLE runs;
TRUNCATE s;

-- A cursor keeps its view while the events under it are spilled, and others are rolled back.
SELECT put(1, 2);
BEGIN;
SELECT put(3, 5000);
DECLARE c SCROLL CURSOR WITH HOLD FOR SELECT n FROM s;
FETCH 3 FROM c;
SAVEPOINT a;
SELECT put(10001, 15000);
ROLLBACK TO a;
SELECT put(5001, 10000);
FETCH LAST FROM c;
FETCH BACKWARD 1 FROM c;
COMMIT;
FETCH ABSOLUTE 4100 FROM c;
CLOSE c;

-- Rescans, over committed events and the transaction's own; some stop half-way.
BEGIN;
SELECT put(10001, 15000);
SELECT k, (SELECT count(*) FROM s WHERE n <= k), (SELECT n FROM s WHERE n > k LIMIT 1)
FROM unnest('{1, 12000, 5000, 15000}'::int[]) k;
ROLLBACK;

-- A stream that is written and dropped, and one whose drop is undone.
BEGIN;
SELECT weir.execute('CREATE STREAM brief (n int)');
INSERT INTO brief SELECT generate_series(1, 5000);
DROP FOREIGN TABLE brief;
SELECT put(10001, 10001);
SAVEPOINT a;
SET LOCAL client_min_messages = warning;
DROP FOREIGN TABLE s CASCADE;
ROLLBACK TO a;
COMMIT;
TABLE runs;

-- TRUNCATE is transactional, and spares what a query has yet to read.
BEGIN;
TRUNCATE s;
SELECT count(*) FROM s;
ROLLBACK;
SELECT weir.execute($$CREATE CONTINUOUS VIEW v WITH (start = 'latest') AS SELECT count(*) FROM s$$);
SELECT put(1, 3);
SELECT weir.sync();
SELECT weir.execute('ALTER CONTINUOUS VIEW v PAUSE');
SELECT put(4, 5);
TRUNCATE s;
TABLE runs;
SELECT weir.execute('ALTER CONTINUOUS VIEW v RESUME');
SELECT weir.sync();
TRUNCATE s;
SELECT count(*), (TABLE v) FROM s;

SET client_min_messages = warning;
DROP SCHEMA stream_transactions CASCADE;
