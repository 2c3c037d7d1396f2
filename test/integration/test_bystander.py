"""Ordinary statements give the same rows, notices and errors with pg_weir as on a stock server."""

import psycopg
import pytest

from harness.database import Database

# A line to a statement. Together they pass each branch of the hooks, with and without an error.
ORDINARY = """
CREATE TYPE mood AS ENUM ('low', 'high')
CREATE TABLE stream (k int PRIMARY KEY, chunk int, size int, m mood) PARTITION BY RANGE (k)
CREATE TABLE part PARTITION OF stream FOR VALUES FROM (0) TO (10)
CREATE TABLE IF NOT EXISTS part ()
INSERT INTO stream VALUES (1, 2, 2, 'low'), (2, 3, 4, 'high') RETURNING *
SELECT stream.chunk FROM stream WHERE chunk = size
SELECT stream FROM stream ORDER BY k
SELECT 'é', chunk size = 1 FROM stream
SELECT 'unterminated; CREATE STREAM s ()
CREATE FUNCTION changes(int) RETURNS SETOF int RETURN $1
SELECT * FROM changes(1)
CREATE AGGREGATE combine(int) (sfunc = int4pl, stype = int)
CREATE OR REPLACE AGGREGATE combine(int) (sfunc = int4mul, stype = int)
SELECT combine(chunk), combine(sum(k)::int) OVER () FROM stream
CREATE VIEW v AS SELECT k, chunk FROM stream
CREATE OR REPLACE VIEW v AS SELECT k, chunk, size FROM stream
CREATE VIEW w WITH (security_barrier) AS SELECT * FROM v
CREATE VIEW x WITH (retention = 1) AS SELECT 1
WITH changes AS (UPDATE v SET chunk = 5 WHERE k = 1 RETURNING *) SELECT * FROM changes
CREATE RULE r AS ON DELETE TO v DO INSTEAD (SELECT 1; SELECT 2)
DROP RULE r ON v
CREATE MATERIALIZED VIEW kept AS SELECT count(*) FROM part
REFRESH MATERIALIZED VIEW kept
CREATE INDEX i ON part (chunk)
CREATE INDEX CONCURRENTLY j ON part (size)
CREATE INDEX ON v (k)
ALTER INDEX i SET (fillfactor = 50)
ALTER INDEX i RENAME TO h
COMMENT ON INDEX h IS 'an index'
COMMENT ON INDEX missing IS ''
DROP INDEX IF EXISTS h, missing
DROP INDEX CONCURRENTLY j
ALTER TABLE stream ADD n int, ALTER size TYPE bigint
ALTER TABLE stream ADD n int
ALTER TABLE stream RENAME n TO continuous
ALTER TABLE stream DROP continuous
ALTER TABLE IF EXISTS missing.t ADD n int
ALTER TABLE elsewhere.public.t ADD n int
ALTER TABLE stream DETACH PARTITION part CONCURRENTLY
ALTER TABLE stream ATTACH PARTITION part DEFAULT
ALTER TYPE mood RENAME VALUE 'low' TO 'calm'
ALTER TYPE missing RENAME VALUE 'low' TO 'calm'
ALTER VIEW w RESET (security_barrier)
CREATE FOREIGN DATA WRAPPER other
CREATE SERVER remote FOREIGN DATA WRAPPER other
CREATE FOREIGN TABLE f (k int) SERVER remote OPTIONS (retention 'any')
CREATE FOREIGN TABLE g (k int) SERVER missing
ALTER FOREIGN TABLE f OPTIONS (SET retention 'other'), DROP k
TRUNCATE f
TRUNCATE v
COPY part FROM '/dev/null'
COPY stream (k) FROM PROGRAM 'seq 5 9'
COPY stream (k) FROM PROGRAM 'seq 9 12'
BEGIN; LOCK stream; SAVEPOINT s; TRUNCATE stream; ROLLBACK TO s; PREPARE TRANSACTION 'bystander'
COMMIT PREPARED 'bystander'
COMMIT PREPARED 'bystander'
DROP DATABASE missing
CREATE DATABASE copy TEMPLATE missing
SET ROLE pg_monitor
INSERT INTO stream VALUES (3)
ALTER TABLE stream DROP m
DROP VIEW v, w
RESET ROLE
TABLE stream ORDER BY k
DROP TABLE part
DROP VIEW v, w, missing
DROP VIEW v, w
DROP TABLE stream CASCADE
DROP EXTENSION IF EXISTS missing
"""

# Where the extension is not, the names of its schemas are free.
NAMESAKES = """
CREATE SCHEMA weir
CREATE SCHEMA weir_data AUTHORIZATION pg_monitor
CREATE AGGREGATE weir.combine(int) (sfunc = int4pl, stype = int)
SELECT weir.combine(n) FROM generate_series(1, 3) n
SET ROLE pg_monitor
CREATE TABLE weir_data.t (k int)
INSERT INTO weir_data.t VALUES (1)
SET search_path = weir_data, public
TABLE t
RESET ROLE
COPY weir_data.t FROM '/dev/null'
BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE t; LOCK weir_data.t; COMMIT
CREATE MATERIALIZED VIEW weir_data._ready AS SELECT 1
REFRESH MATERIALIZED VIEW weir_data._ready
COPY weir_data.t FROM '/dev/null'
SELECT * FROM changes(t)
DROP TABLE weir_data.missing
ALTER SCHEMA weir RENAME TO dam
ALTER SCHEMA weir_data RENAME TO dam_data
RESET search_path
"""


def report(diag):
    return (diag.sqlstate, diag.message_primary, diag.message_detail, diag.message_hint,
            diag.statement_position)


def transcript(database, script):
    outcomes = []
    with database.cluster.connect(database.name) as connection:
        connection.add_notice_handler(lambda diag: outcomes.append(report(diag)))
        for statement in script.strip().splitlines():
            try:
                cursor = connection.execute(statement)
                rows = cursor.fetchall() if cursor.description else None
                outcomes.append((statement, cursor.statusmessage, rows))
            except psycopg.DatabaseError as error:
                outcomes.append((statement, report(error.diag)))
    return outcomes


@pytest.mark.parametrize("extension", [False, True])
def test_ordinary_statements_behave_as_on_a_stock_server(cluster, make_cluster, extension):
    script = ORDINARY if extension else ORDINARY + NAMESAKES.lstrip()
    stock = Database.create(make_cluster({"shared_preload_libraries": ""}), "bystander",
                            extension=False)
    ours = Database.create(cluster, "bystander", extension=extension)
    try:
        if extension:
            ours.execute("CREATE STREAM events (n int)")
            ours.execute("CREATE CONTINUOUS VIEW total AS SELECT sum(n) FROM events")
        assert transcript(ours, script) == transcript(stock, script)
    finally:
        stock.disconnect()
        ours.drop()
