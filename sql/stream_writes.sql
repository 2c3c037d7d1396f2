-- Every way of writing to a stream, and those that are refused.
CREATE SCHEMA stream_writes;
SET search_path = stream_writes;
\pset format unaligned
\set SHOW_CONTEXT never

-- Defaults and constraints
SELECT weir.execute($$CREATE STREAM s (id serial, n int NOT NULL DEFAULT 7 CHECK (n < 100),
                                       twice int GENERATED ALWAYS AS (n * 2) STORED)$$);
INSERT INTO s DEFAULT VALUES RETURNING *, tableoid::regclass;
INSERT INTO s (n) VALUES (1), (NULL);
INSERT INTO s (n) VALUES (1), (100);
COPY s (n) FROM STDIN;
2
100
\.
COPY s (n) FROM STDIN;
3
\.
COPY s (n) FROM STDIN (FORMAT csv, HEADER);
n
"4"
\.
PREPARE put (int) AS INSERT INTO s (n) VALUES ($1);
SET plan_cache_mode = force_generic_plan;
EXECUTE put (5);
EXECUTE put (5);
INSERT INTO s (n) VALUES (6) ON CONFLICT DO NOTHING;
WITH written AS (INSERT INTO s (n) VALUES (8) RETURNING n) INSERT INTO s (n) SELECT n + 1 FROM written;
EXPLAIN (COSTS OFF) INSERT INTO s (n) VALUES (10);
SELECT * FROM s;

-- A statement does not read what it writes.
SELECT weir.execute('CREATE STREAM doubling (n int)');
BEGIN;
INSERT INTO doubling SELECT generate_series(1, 3000);
INSERT INTO doubling SELECT n + 3000 FROM doubling;
INSERT INTO doubling SELECT n + 6000 FROM doubling;
COMMIT;
INSERT INTO doubling SELECT n + 12000 FROM doubling;
SELECT array_agg(n) = ARRAY(SELECT generate_series(1, 24000)) AS in_order FROM doubling;

-- Triggers, on a stream and into one; a deferred one writes as the transaction commits.
SELECT weir.execute('CREATE STREAM audit (n int)');
CREATE FUNCTION odd_only() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN RETURN CASE WHEN NEW.n % 2 = 1 THEN NEW END; END';
CREATE FUNCTION record_it() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN INSERT INTO audit VALUES (NEW.n); RETURN NULL; END';
CREATE TRIGGER odd_only BEFORE INSERT ON audit FOR EACH ROW EXECUTE FUNCTION odd_only();
CREATE TRIGGER record_it AFTER INSERT ON s FOR EACH ROW EXECUTE FUNCTION record_it();
CREATE TABLE t (n int);
CREATE CONSTRAINT TRIGGER record_it AFTER INSERT ON t INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION record_it();
BEGIN;
INSERT INTO t VALUES (1), (2), (3);
INSERT INTO s (n) VALUES (11), (12);
COMMIT;
SELECT array_agg(n) FROM audit;

-- As a partition, whose columns are in another order
CREATE TABLE parent (k int, label text) PARTITION BY RANGE (k);
CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (10);
CREATE FOREIGN TABLE middle PARTITION OF parent FOR VALUES FROM (10) TO (20) SERVER weir;
SELECT weir.execute('CREATE STREAM high (label text NOT NULL, k int)');
ALTER TABLE parent ATTACH PARTITION high FOR VALUES FROM (20) TO (30);
INSERT INTO parent VALUES (1, 'routed'), (11, 'routed'), (21, 'routed');
COPY parent FROM STDIN;
12	copied
22	copied
\.
INSERT INTO high VALUES ('direct', 23);
INSERT INTO high VALUES ('astray', 5);
INSERT INTO parent VALUES (24, NULL);
UPDATE parent SET k = 13, label = 'moved' WHERE k = 1;
SELECT tableoid::regclass, * FROM parent ORDER BY k;

-- The parent's row security holds for rows that are routed to a stream.
CREATE ROLE regress_stream_writer;
GRANT USAGE ON SCHEMA stream_writes TO regress_stream_writer;
GRANT INSERT ON parent TO regress_stream_writer;
ALTER TABLE parent ENABLE ROW LEVEL SECURITY;
CREATE POLICY mine ON parent WITH CHECK (label = 'mine');
SET ROLE regress_stream_writer;
INSERT INTO parent VALUES (25, 'mine');
INSERT INTO parent VALUES (26, 'theirs');
INSERT INTO high VALUES ('mine', 27);
RESET ROLE;
SELECT k FROM high WHERE k >= 25;

-- Append-only
UPDATE s SET n = 1;
DELETE FROM s;
DELETE FROM parent;
\set VERBOSITY sqlstate
MERGE INTO s USING t ON s.n = t.n WHEN MATCHED THEN DELETE;
BEGIN READ ONLY;
INSERT INTO audit VALUES (1);
ROLLBACK;

-- Maintenance passes a stream over.
SET client_min_messages = error;
ANALYZE s, parent;
VACUUM s, parent;
SELECT count(*) FROM s;

DROP SCHEMA stream_writes CASCADE;
DROP ROLE regress_stream_writer;
