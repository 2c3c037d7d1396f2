"""Ordinary statements give the same rows, tags, notices and errors with pg_weir as without."""

import subprocess

import pytest

from harness.database import Database

# Each kind of statement that a hook looks at, in ways that work and ways that fail.
ORDINARY = r"""
CREATE FUNCTION report() RETURNS event_trigger LANGUAGE plpgsql AS
  $$ BEGIN RAISE NOTICE '% %', tg_event, tg_tag; END $$;
CREATE EVENT TRIGGER starts ON ddl_command_start EXECUTE FUNCTION report();
CREATE EVENT TRIGGER ends ON ddl_command_end EXECUTE FUNCTION report();
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE t (k int PRIMARY KEY, m mood, stream text, changes int) PARTITION BY RANGE (k);
CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (9);
CREATE TABLE high (LIKE t);
ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (9) TO (99);
INSERT INTO t SELECT generate_series(1, 20), 'sad', 's', 1;
ALTER TYPE mood RENAME VALUE 'sad' TO 'blue';
ALTER TABLE t ADD n int DEFAULT 3, ALTER changes TYPE bigint;
ALTER TABLE t RENAME n TO chunk;
ALTER TABLE low DISABLE TRIGGER ALL;
ALTER TABLE t DETACH PARTITION high CONCURRENTLY;
CREATE INDEX CONCURRENTLY by_mood ON high (m);
ALTER INDEX by_mood RENAME TO moods;
ALTER INDEX moods SET (fillfactor = 50);
COMMENT ON INDEX moods IS 'CREATE STREAM s';
REINDEX INDEX CONCURRENTLY moods;
DROP INDEX CONCURRENTLY moods;
CREATE VIEW v WITH (security_barrier) AS SELECT k, stream FROM t WITH CHECK OPTION;
CREATE OR REPLACE VIEW v AS SELECT k, stream, m FROM t;
CREATE VIEW w AS TABLE v;
CREATE RULE quiet AS ON DELETE TO w DO INSTEAD NOTHING;
WITH changed AS (UPDATE v SET stream = 'x' WHERE k = 1 RETURNING *) TABLE changed;
CREATE MATERIALIZED VIEW mv AS SELECT count(*) FROM w;
REFRESH MATERIALIZED VIEW mv;
DROP VIEW v, w;
DROP VIEW v, w CASCADE;
CREATE FUNCTION tumble(n int) RETURNS SETOF int RETURN n;
CREATE FUNCTION changes(n int) RETURNS SETOF int RETURN n;
CREATE AGGREGATE combine(int) (sfunc = int4pl, stype = int);
CREATE OR REPLACE AGGREGATE combine(int) (sfunc = int4mul, stype = int);
CREATE VIEW v AS SELECT combine(k), min(stream) chunk FROM t, tumble(k) a, changes(k) b;
TABLE v;
EXPLAIN (COSTS OFF) TABLE v;
SELECT stream chunk FROM t LIMIT 1;
CREATE FOREIGN DATA WRAPPER other;
CREATE SERVER other FOREIGN DATA WRAPPER other;
CREATE FOREIGN TABLE f (n int) SERVER other OPTIONS (storage 'x');
ALTER FOREIGN TABLE f ALTER n TYPE text, OPTIONS (SET storage 'y');
CREATE PROCEDURE in_parts() LANGUAGE plpgsql AS
  $$ BEGIN ALTER TABLE t ADD a int; COMMIT; ALTER TABLE t ADD b int; ROLLBACK; END $$;
CALL in_parts();
BEGIN; TRUNCATE high; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p';
BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; LOCK t, high; COMMIT;
SELECT 1 +;
SELECT 'unterminated' FROM nope;
CREATE TEMP TABLE scratch (n int); CREATE OR REPLACE VIEW passing AS TABLE scratch;
CREATE SCHEMA closed CREATE TABLE c (n int) CREATE VIEW cv AS TABLE c CREATE INDEX ci ON c (n);
CREATE ROLE stranger; DROP OWNED BY stranger; REASSIGN OWNED BY stranger TO postgres;
"""
FAILING = """
ALTER TABLE {0} ADD n int; ALTER TABLE IF EXISTS {0} ADD n int; ALTER TABLE {0} RENAME n TO m;
ALTER VIEW {0} SET (security_barrier); ALTER INDEX {0} RENAME TO x; ALTER INDEX {0} RESET (x);
COMMENT ON INDEX {0} IS ''; CREATE INDEX ON {0} (n); TRUNCATE {0}; LOCK {0};
CREATE OR REPLACE VIEW {0} AS SELECT; CREATE FOREIGN TABLE {0} () SERVER nope;
CREATE TABLE child () INHERITS ({0}); REFRESH MATERIALIZED VIEW {0};
CREATE OR REPLACE RULE "_RETURN" AS ON SELECT TO {0} DO INSTEAD SELECT;
CREATE OR REPLACE TRIGGER x AFTER INSERT ON {0} EXECUTE FUNCTION nope();
ALTER TYPE {0} RENAME VALUE 'a' TO 'b'; DROP TABLE {0}; DROP VIEW {0}, {0}; DROP INDEX {0};
DROP TABLE IF EXISTS {0}; DROP FOREIGN TABLE {0};
"""
FAILURES = "".join(FAILING.format(name)
                   for name in ("nope.t", "other.public.t", "closed.c", "closed.cv", "mood"))
SCRIPT = f"""
{ORDINARY}
SET ROLE stranger; {FAILURES} RESET ROLE;
SET default_transaction_read_only = on; {FAILURES} RESET default_transaction_read_only;
DROP DATABASE nope; CREATE DATABASE nope TEMPLATE nope; ALTER DATABASE nope RENAME TO other;
DROP ROLE stranger;
"""
NAMESAKES = """
CREATE SCHEMA weir; CREATE SCHEMA weir_data; CREATE TABLE weir_data._ready (n int);
DROP TABLE weir_data.nope; LOCK weir_data._ready; ALTER SCHEMA weir_data RENAME TO mine;
CREATE AGGREGATE weir.combine(int) (sfunc = int4pl, stype = int); SELECT weir.combine(k) FROM t;
CREATE FOREIGN DATA WRAPPER weir; CREATE SERVER weir FOREIGN DATA WRAPPER weir;
CREATE FOREIGN TABLE namesake (n int) SERVER weir; ALTER FOREIGN TABLE namesake ALTER n TYPE text;
TRUNCATE namesake; DROP FOREIGN TABLE namesake; ALTER SERVER weir RENAME TO mine;
"""


def transcript(db, script):
    return subprocess.run(
        [db.cluster.installation.program("psql"), "--no-psqlrc", "--echo-queries"], input=script,
        env=db.cluster.environment(db.name), text=True, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, check=True).stdout.splitlines()


@pytest.mark.parametrize("extension", [False, True])
def test_same_transcript(cluster, make_cluster, extension):
    stock = Database.create(make_cluster({"shared_preload_libraries": ""}), "bystander", False)
    db = Database.create(cluster, "bystander", extension)
    if extension:
        db.execute("CREATE STREAM s (n int); CREATE CONTINUOUS VIEW total AS SELECT sum(n) FROM s")
    script = SCRIPT if extension else SCRIPT + NAMESAKES
    expected = transcript(stock, script)
    assert "ERROR:  permission denied for schema closed" in expected
    try:
        assert transcript(db, script) == expected
    finally:
        db.drop()
