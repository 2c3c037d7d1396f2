-- A query runs as its owner, and a role sees only what it may read.
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
CREATE ROLE regress_view_owner;
CREATE ROLE regress_view_other;
CREATE SCHEMA view_open;
GRANT ALL ON SCHEMA view_open TO PUBLIC;
CREATE SCHEMA view_privileges AUTHORIZATION regress_view_owner;
GRANT USAGE ON SCHEMA view_privileges TO PUBLIC;
GRANT USAGE ON FOREIGN SERVER weir TO regress_view_owner;
SET search_path = view_open, view_privileges;
CREATE TABLE people (k int, name text, secret text, reader name);
INSERT INTO people VALUES (1, 'one', 'x', 'regress_view_owner'), (2, 'two', 'y', 'regress_view_other');
ALTER TABLE people ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON people USING (reader = current_user);
GRANT SELECT (k, name) ON people TO regress_view_owner, regress_view_other;

-- An ordinary role can do everything.
SET ROLE regress_view_owner;
CREATE FOREIGN TABLE view_privileges.s (k int, n int) SERVER weir;
CREATE FUNCTION view_privileges.who() RETURNS name LANGUAGE plpgsql AS 'BEGIN RETURN current_user; END';
CREATE VIEW view_privileges.v WITH (weir.continuous) AS
  SELECT who(), name, sum(6 / n) FROM s JOIN people USING (k) GROUP BY 1, 2;
CREATE VIEW w WITH (weir.continuous) AS SELECT secret FROM s JOIN people USING (k);
CREATE VIEW w WITH (weir.continuous) AS SELECT p FROM s JOIN people p USING (k);
CREATE INDEX by_sum ON v (sum);
ALTER INDEX by_sum SET (fillfactor = 80);
ALTER VIEW v SET (weir.paused);
ALTER VIEW v RESET (weir.paused);
TRUNCATE v;
INSERT INTO s VALUES (1, 1), (2, 1), (1, 0);
SELECT weir.sync();
TABLE v;
SELECT weir.retry('v');
SELECT weir.sync();
CREATE VIEW visible WITH (security_invoker) AS
  SELECT (SELECT count(*) FROM weir.streams) AS streams, (SELECT count(*) FROM weir.queries) AS queries,
         (SELECT count(*) FROM weir.dead_letters) AS letters;
GRANT SELECT ON visible TO PUBLIC;
TABLE visible;

-- Not even the owner can reach the internal tables.
SELECT 'weir_data.' || substring(o, '=(.*)') AS storage FROM pg_class, unnest(reloptions) o
  WHERE oid = 'v'::regclass AND o LIKE 'weir.storage=%' \gset
\set VERBOSITY terse
DELETE FROM :storage;
ALTER TABLE :storage DROP weir_state;
TABLE weir_data._dead_letters;

-- Another role can do only what it is granted.
SET ROLE regress_view_other;
TABLE visible;
TABLE v;
CREATE VIEW w WITH (weir.continuous) AS SELECT count(*) FROM s;
SELECT weir.explain('v');
RESET ROLE;
GRANT SELECT ON v TO regress_view_other;
SET ROLE regress_view_other;
TABLE v;
TABLE visible;
ALTER VIEW v SET (weir.paused);
TRUNCATE v;
CREATE INDEX ON v (name);
ALTER INDEX by_sum SET (fillfactor = 90);
DROP INDEX by_sum;
SELECT weir.retry('v');
RESET ROLE;

-- A privilege that is taken away stops the query until it is back.
REVOKE SELECT (name) ON people FROM regress_view_owner;
INSERT INTO s VALUES (1, 2);
SELECT weir.sync();
SELECT state, last_error FROM weir.queries WHERE name = 'v'::regclass;
GRANT SELECT (name) ON people TO regress_view_owner;
REVOKE EXECUTE ON FUNCTION who FROM PUBLIC, regress_view_owner;
SELECT weir.sync();
GRANT EXECUTE ON FUNCTION who TO PUBLIC;
SELECT weir.sync();
TABLE v;

-- A new owner brings its own rights, and a policy applies from its change on.
ALTER VIEW v OWNER TO regress_view_other;
INSERT INTO s VALUES (1, 3), (2, 3);
SELECT weir.sync();
GRANT SELECT ON s TO regress_view_other;
SELECT weir.sync();
ALTER POLICY own ON people USING (k = 1);
INSERT INTO s VALUES (1, 6), (2, 6);
SELECT weir.sync();
SELECT * FROM v ORDER BY 1, 2;

-- So do changes to the role itself.
TRUNCATE v;
ALTER ROLE regress_view_other BYPASSRLS;
INSERT INTO s VALUES (2, 1);
SELECT weir.sync();
ALTER ROLE regress_view_other NOBYPASSRLS;
INSERT INTO s VALUES (2, 2);
SELECT weir.sync();
TABLE v;
GRANT regress_view_owner TO regress_view_other;
REVOKE ALL ON people FROM regress_view_other;
INSERT INTO s VALUES (1, 1);
SELECT weir.sync();
REVOKE regress_view_owner FROM regress_view_other;
INSERT INTO s VALUES (1, 1);
SELECT weir.sync();
DROP VIEW v;

-- A function finds names in the owner's schemas, but not in one that others can create in.
SET ROLE regress_view_owner;
CREATE FUNCTION view_privileges.path() RETURNS text LANGUAGE plpgsql
  AS $$BEGIN RETURN current_setting('search_path'); END$$;
CREATE VIEW v WITH (weir.continuous) AS SELECT DISTINCT path() FROM s;
SELECT weir.sync();
TABLE v;
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA view_open, view_privileges CASCADE;
DROP OWNED BY regress_view_owner, regress_view_other;
DROP ROLE regress_view_owner, regress_view_other;
