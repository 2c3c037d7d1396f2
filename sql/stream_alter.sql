-- Changing a stream's columns and options while it runs.
CREATE SCHEMA stream_alter;
SET search_path = stream_alter;
\pset format unaligned
\set SHOW_CONTEXT never
SELECT weir.execute('CREATE STREAM s (a int, b text, c int)');
SELECT weir.execute('CREATE CONTINUOUS VIEW v AS SELECT count(*), sum(c) FROM s');
INSERT INTO s VALUES (1, 'one', 10);

-- Old events keep the default that a column was added with.
SELECT weir.execute($$ALTER STREAM s ADD d text NOT NULL DEFAULT 'old', ADD e int[]$$);
SELECT weir.execute($$ALTER STREAM s ALTER d SET DEFAULT 'new'$$);
INSERT INTO s VALUES (2, 'two', 20);
SELECT * FROM s;

-- In mid-transaction, with events of each shape in memory; a new column is not a dropped one.
BEGIN;
INSERT INTO s VALUES (3, 'three', 30, 'x', '{3}');
ALTER TABLE s DROP b, DROP e;
INSERT INTO s VALUES (4, 40);
SAVEPOINT a;
ALTER TABLE s ADD undone text DEFAULT 'undone';
INSERT INTO s VALUES (0, 0);
ROLLBACK TO a;
ALTER TABLE s ADD b float8 DEFAULT 0.5;
ALTER TABLE s RENAME c TO amount;
INSERT INTO s VALUES (5, 50, 'y', NULL);
SELECT * FROM s;
COMMIT;
SELECT s FROM s;
SELECT weir.execute('CREATE CONTINUOUS VIEW later AS SELECT d, count(*), sum(b) FROM s GROUP BY d');
SELECT weir.sync();
SELECT * FROM v;
SELECT * FROM later ORDER BY d;

ALTER TABLE s ADD required int NOT NULL;
ALTER TABLE s ADD chance float8 DEFAULT random();
ALTER TABLE s ALTER a TYPE bigint;
\set VERBOSITY sqlstate
ALTER TABLE s DROP amount;
\set VERBOSITY default

-- A reader's settings do not change what such a default is.
ALTER TABLE s ADD holes text[] DEFAULT '{NULL}';
SET array_nulls = off;
SELECT DISTINCT holes[1] IS NULL AS is_null FROM s;
RESET array_nulls;

-- A new constraint must hold for the retained events, since the planner will rely on it.
CREATE TABLE parent (n int) PARTITION BY LIST (n);
CREATE FOREIGN TABLE loose (n int) SERVER weir;
INSERT INTO loose VALUES (1), (NULL);
ALTER TABLE loose ALTER n SET NOT NULL;
\set VERBOSITY sqlstate
ALTER TABLE loose ADD CHECK (n > 1);
ALTER TABLE loose ADD CHECK (n > 0), ADD CONSTRAINT later CHECK (n > 1) NOT VALID;
ALTER TABLE loose VALIDATE CONSTRAINT later;
ALTER TABLE parent ATTACH PARTITION loose FOR VALUES IN (2, NULL);
ALTER TABLE parent ATTACH PARTITION loose FOR VALUES IN (1, 2, NULL);
BEGIN;
INSERT INTO parent VALUES (2);
ALTER TABLE parent ADD CHECK (n < 2);
ROLLBACK;
\set VERBOSITY default

-- Options
CREATE FOREIGN TABLE bad (n int) SERVER weir OPTIONS (retension '1 day');
CREATE FOREIGN TABLE bad (n int) SERVER weir OPTIONS (retention '-1 day');
CREATE FOREIGN TABLE bad (n int) SERVER weir OPTIONS (retention 'soon');
CREATE FOREIGN TABLE bad (n int) SERVER weir OPTIONS (retention_size '-1MB');
CREATE FOREIGN TABLE bad (n int) SERVER weir OPTIONS (max_backlog '0');
CREATE FOREIGN TABLE bad (n int) SERVER weir OPTIONS (event_time 'ts');
CREATE FOREIGN TABLE bad (n int) SERVER weir OPTIONS (event_time 'n');
CREATE FOREIGN TABLE bad (n int OPTIONS (path '$.n')) SERVER weir;
SELECT weir.execute($$CREATE STREAM timed (ts timestamptz)
                      WITH (event_time = 'ts', retention = off, max_backlog = 10)$$);
SELECT weir.execute($$ALTER STREAM timed SET (retention = '1 hour', retention_size = '10MB')$$);
SELECT weir.execute('ALTER STREAM timed RESET (max_backlog)');
ALTER TABLE timed RENAME ts TO at;
SELECT option FROM pg_foreign_table, unnest(ftoptions) option
WHERE ftrelid = 'timed'::regclass AND option NOT LIKE 'storage=%' ORDER BY option COLLATE "C";
INSERT INTO timed VALUES (NULL);
ALTER TABLE timed DROP at;
ALTER FOREIGN TABLE timed OPTIONS (SET storage 's');

SET client_min_messages = warning;
DROP SCHEMA stream_alter CASCADE;
