-- Creating, altering and dropping continuous views.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA view_ddl;
SET search_path = view_ddl;

-- What the extension keeps for streams and views, to show that nothing is left behind.
CREATE TEMP VIEW internals AS
  SELECT (SELECT count(*) FROM pg_class WHERE relnamespace = 'weir_data'::regnamespace) AS relations,
         (SELECT count(*) FROM weir_data._positions) + (SELECT count(*) FROM weir_data._statuses) +
         (SELECT count(*) FROM weir_data._dead_letters) AS query_rows;
CREATE TEMP TABLE at_start AS TABLE internals;
CREATE FOREIGN TABLE s (k text, n int) SERVER weir;
INSERT INTO s VALUES ('a', 1), ('a', 2), ('b', 0);
CREATE TEMP TABLE with_stream AS TABLE internals;
CREATE TEMP VIEW left_behind AS TABLE internals EXCEPT TABLE with_stream;

-- Each command is undone by a rollback.
BEGIN;
CREATE VIEW v WITH (weir.continuous) AS SELECT count(*) FROM s;
TABLE v;
ROLLBACK;
TABLE left_behind;
SELECT weir.execute('CREATE CONTINUOUS VIEW v (key, total) AS SELECT k, sum(n), count(*) FROM s GROUP BY k');
BEGIN;
SAVEPOINT p;
DROP VIEW v;
CREATE VIEW v WITH (weir.continuous) AS SELECT 1 / n FROM s;
ROLLBACK TO p;
ALTER VIEW v SET (weir.paused, weir.every = '1 hour');
ROLLBACK TO p;
COMMIT;
SELECT weir.sync();
SELECT * FROM v ORDER BY key;
SELECT name, kind, state, events_in, lag_events, definition FROM weir.queries WHERE name = 'v'::regclass;

-- Names that are taken, missing, or of another kind.
CREATE VIEW plain AS SELECT 1;
CREATE FOREIGN DATA WRAPPER view_ddl_wrapper;
CREATE SERVER view_ddl_server FOREIGN DATA WRAPPER view_ddl_wrapper;
CREATE FOREIGN TABLE other (n int) SERVER view_ddl_server;
\set SHOW_CONTEXT never
SELECT weir.execute('CREATE CONTINUOUS VIEW v AS SELECT n FROM s');
SELECT weir.execute('CREATE CONTINUOUS VIEW IF NOT EXISTS v AS SELECT n FROM s');
SELECT weir.execute('CREATE OR REPLACE CONTINUOUS VIEW plain AS SELECT n FROM s');
CREATE OR REPLACE VIEW v AS SELECT k AS key, 1::bigint AS total, 1::bigint AS count FROM s;
SELECT weir.execute('DROP CONTINUOUS VIEW IF EXISTS nope');
SELECT weir.execute('ALTER CONTINUOUS VIEW IF EXISTS nope PAUSE');
SELECT weir.execute('DROP CONTINUOUS VIEW nope');
SELECT weir.execute('DROP CONTINUOUS VIEW v, plain');
SELECT weir.execute('DROP CONTINUOUS VIEW s');
SELECT weir.execute('DROP STREAM v');
SELECT weir.execute('DROP STREAM other');
SELECT weir.execute('ALTER CONTINUOUS VIEW plain PAUSE');
SELECT weir.execute('ALTER CONTINUOUS VIEW plain RENAME TO x');
SELECT weir.execute('ALTER CONTINUOUS VIEW plain SET SCHEMA public');
SELECT weir.execute('COMMENT ON CONTINUOUS VIEW plain IS ''x''');
SELECT weir.execute('COMMENT ON STREAM other IS ''x''');
ALTER FOREIGN TABLE v SET (weir.every = '1 s');
CREATE VIEW w (a, b) WITH (weir.continuous) AS SELECT n FROM s;
CREATE TEMP VIEW w WITH (weir.continuous) AS SELECT n FROM s;
CREATE TABLE parent (n int);
CREATE FOREIGN TABLE child () INHERITS (parent) SERVER weir;
ALTER FOREIGN TABLE s INHERIT parent;

-- Options.
CREATE VIEW w WITH (weir.continuous, weir.nope = 1) AS SELECT n FROM s;
CREATE VIEW w WITH (weir.every = '1 s') AS SELECT n FROM s;
ALTER VIEW v SET (weir.nope = 1);
ALTER VIEW v RESET (weir.nope);
ALTER VIEW v SET (weir.on_error = 'ignore');
ALTER VIEW v SET (weir.every = '-1 s');
ALTER VIEW v SET (weir.start = 'latest');
ALTER VIEW v RESET (weir.continuous);
ALTER VIEW v SET (security_invoker);
CREATE TEMP VIEW options AS
  SELECT o FROM pg_class, unnest(reloptions) o
  WHERE oid = to_regclass('v') AND o !~ '^weir.(storage|settings)' ORDER BY o COLLATE "C";
SELECT weir.execute($$ALTER CONTINUOUS VIEW v SET (every = '1 hour', notify = 'it''s, "a=b"')$$);
ALTER VIEW v SET (security_barrier);
TABLE options;
ALTER VIEW v RESET (weir.every, weir.notify, security_barrier);
TABLE options;

BEGIN READ ONLY;
\set ON_ERROR_ROLLBACK on
CREATE VIEW w WITH (weir.continuous) AS SELECT n FROM s;
ALTER VIEW v SET (weir.paused);
CREATE INDEX ON v (total);
TRUNCATE v;
SELECT weir.retry('v');
DROP VIEW v;
SELECT weir.sync();
\set ON_ERROR_ROLLBACK off
COMMIT;

-- A view goes on under any other name, and so do its stream and their columns.
CREATE SCHEMA "view ddl's ""other""";
ALTER VIEW v RENAME key TO weir_state;
ALTER VIEW v RENAME total TO xmax;
ALTER VIEW v RENAME TO "V; --";
ALTER VIEW "V; --" SET SCHEMA "view ddl's ""other""";
ALTER FOREIGN TABLE s RENAME n TO m;
ALTER FOREIGN TABLE s RENAME TO t;
INSERT INTO t VALUES ('b', 10);
SELECT weir.sync();
CREATE INDEX ON "view ddl's ""other"""."V; --" (xmax, lower(weir_state));
SELECT weir_state, xmax FROM "view ddl's ""other"""."V; --" ORDER BY 1;
ALTER FOREIGN TABLE t RENAME TO s;
ALTER FOREIGN TABLE s RENAME m TO n;

-- Odd names and types in everything that the result table is made from.
SET search_path = "view ddl's ""other""", view_ddl;
CREATE DOMAIN "a ""domain"" %s" AS text;
CREATE COLLATION "it's %n" FROM "C";
CREATE VIEW "%s ""v"" $1" WITH (weir.continuous) AS
  SELECT k::"a ""domain"" %s" COLLATE "it's %n" AS "select", count(DISTINCT n) AS "a""b %s",
         sum(n) AS weir_hidden, count(*) AS weir_hash, 'it''s \' AS weir_state
  FROM s GROUP BY 1 ORDER BY 1 DESC;
CREATE VIEW _ids WITH (weir.continuous) AS
  SELECT k AS "weir$long", min(n) AS xmin, max(n) AS xmax, 1 AS xmin_2, 2 AS ctid, 3 AS tableoid
  FROM s GROUP BY k;
CREATE VIEW a23456789b23456789c23456789d23456789e23456789f23456789g23456781 WITH (weir.continuous) AS
  SELECT count(DISTINCT k) AS a23456789b23456789c23456789d23456789e23456789f23456789g23456781 FROM s;
CREATE VIEW a23456789b23456789c23456789d23456789e23456789f23456789g23456782 WITH (weir.continuous) AS
  SELECT count(DISTINCT n) FROM s;
CREATE VIEW no_columns WITH (weir.continuous) AS SELECT FROM s;
SELECT weir.sync();
TABLE "%s ""v"" $1";
SELECT * FROM _ids ORDER BY xmin;
TABLE a23456789b23456789c23456789d23456789e23456789f23456789g23456781;
TABLE a23456789b23456789c23456789d23456789e23456789f23456789g23456782;
SELECT count(*) FROM no_columns;
SET search_path = view_ddl;

-- However a view goes, its storage and its rows go with it.
SET client_min_messages = warning;
DROP SCHEMA "view ddl's ""other""" CASCADE;
TABLE left_behind;

CREATE TABLE joined (k text);
INSERT INTO joined VALUES ('b');
CREATE VIEW v WITH (weir.continuous) AS SELECT k, array_agg(DISTINCT 1 / n) FROM s JOIN joined USING (k) GROUP BY k;
CREATE VIEW above AS TABLE v;
SELECT weir.sync();
\set VERBOSITY terse
DROP VIEW v;
DROP TABLE joined;
ALTER FOREIGN TABLE s DROP n;
DROP FOREIGN TABLE s;
\set VERBOSITY default
DROP TABLE joined CASCADE;
SELECT to_regclass('v'), to_regclass('above');
TABLE left_behind;

CREATE ROLE regress_view_ddl;
CREATE VIEW v WITH (weir.continuous) AS SELECT count(DISTINCT n) FROM s;
ALTER VIEW v OWNER TO regress_view_ddl;
DROP OWNED BY regress_view_ddl;
DROP ROLE regress_view_ddl;
TABLE left_behind;

CREATE SCHEMA view_ddl_inner
  CREATE VIEW v WITH (weir.continuous) AS SELECT count(*) FROM view_ddl.s JOIN t USING (k)
  CREATE TABLE t (k text DEFAULT 'a');
SELECT weir.sync();
TABLE view_ddl_inner.v;
DROP SCHEMA view_ddl_inner CASCADE;
TABLE left_behind;

-- Event triggers see the user's commands, and none of the extension's own.
CREATE FUNCTION report() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE WARNING '%: %', tg_tag, (SELECT string_agg(DISTINCT object_identity, ', ') FROM pg_event_trigger_ddl_commands());
END $$;
CREATE EVENT TRIGGER view_ddl_report ON ddl_command_end EXECUTE FUNCTION report();
CREATE FOREIGN TABLE s2 (n int) SERVER weir;
CREATE VIEW v WITH (weir.continuous) AS SELECT n, count(*) FROM s2 GROUP BY n;
CREATE INDEX by_count ON v (count);
ALTER VIEW v RENAME n TO m;
ALTER VIEW v SET (weir.every = '1 s');
ALTER VIEW v SET (weir.paused);
DROP FOREIGN TABLE s2 CASCADE;
DROP EVENT TRIGGER view_ddl_report;
TABLE left_behind;

-- Changes that would give stored events or states another meaning.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (m mood, n int);
CREATE FOREIGN TABLE moods (p pair[]) SERVER weir;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
INSERT INTO moods VALUES (ARRAY[('blue', 1)::pair]);
ALTER TYPE mood RENAME VALUE 'blue' TO 'sad';
ALTER TYPE pair ADD ATTRIBUTE x int;
ALTER TYPE mood ADD VALUE 'calm';
TRUNCATE moods;
ALTER TYPE mood RENAME VALUE 'blue' TO 'sad';
CREATE TABLE labels (k text);
CREATE VIEW v WITH (weir.continuous) AS SELECT array_agg(labels) FROM s JOIN labels USING (k);
CREATE VIEW w WITH (weir.continuous) AS SELECT array_agg(k::mood) FROM s;
ALTER TABLE labels ADD x int;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
DROP VIEW v, w;
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
CREATE VIEW positive AS SELECT n FROM s WHERE n > 0;
CREATE VIEW v WITH (weir.continuous) AS SELECT total(n) FROM positive;
CREATE OR REPLACE AGGREGATE total(int) (sfunc = int4mul, stype = int);
CREATE OR REPLACE VIEW positive AS SELECT n FROM s WHERE n > 1;
CREATE OR REPLACE RULE "_RETURN" AS ON SELECT TO positive DO INSTEAD SELECT n FROM s;
CREATE OR REPLACE RULE "_RETURN" AS ON SELECT TO v DO INSTEAD SELECT 1 AS total;
DROP VIEW v;
CREATE OR REPLACE AGGREGATE total(int) (sfunc = int4mul, stype = int);
CREATE OR REPLACE VIEW positive AS SELECT n FROM s WHERE n > 1;

DROP SCHEMA view_ddl CASCADE;
DROP FOREIGN DATA WRAPPER view_ddl_wrapper CASCADE;
TABLE internals EXCEPT TABLE at_start;
