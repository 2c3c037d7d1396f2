-- The clock, the watermark and weir.advance().
\pset format unaligned
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE FOREIGN TABLE timed (ts timestamptz, other timestamp) SERVER weir OPTIONS (event_time 'ts');
CREATE VIEW shown AS SELECT events, clock, watermark FROM weir.streams WHERE name = 'timed'::regclass;
CREATE VIEW counted WITH (weir.continuous) AS SELECT count(*) FROM timed;
TABLE shown;

-- Times that are infinite, or too far ahead, do not count.
INSERT INTO timed VALUES ('2020-01-01 00:01'), ('infinity'), ('2999-01-01'), ('2020-01-01');
TABLE shown;

-- A punctuation only raises, and is no event.
SELECT weir.advance('timed', '2020-01-01 00:00:58'), weir.advance('timed', '2019-01-01');
SELECT weir.sync();
TABLE shown;
SELECT events_in, lag_events FROM weir.queries WHERE name = 'counted'::regclass;
SELECT count(*) FROM timed;

-- New options apply from then on, and the watermark does not go back.
SELECT weir.execute($$ALTER STREAM timed SET (lateness = '1 hour', max_ahead = off)$$);
TABLE shown;
INSERT INTO timed VALUES ('2100-01-01'), ('infinity');
TABLE shown;

SELECT weir.advance('timed', NULL);
SELECT weir.advance('timed', 'infinity');
SELECT weir.advance('counted', now());
BEGIN READ ONLY;
SELECT weir.advance('timed', now());
ROLLBACK;
CREATE ROLE regress_weir_producer;
SET ROLE regress_weir_producer;
SELECT weir.advance('timed', now());
RESET ROLE;
GRANT INSERT ON timed TO regress_weir_producer;
SET ROLE regress_weir_producer;
SELECT weir.advance('timed', '2100-01-02');
RESET ROLE;
ALTER FOREIGN TABLE timed RENAME ts TO at;
TABLE shown;

-- Another event time starts another clock.
ALTER FOREIGN TABLE timed OPTIONS (SET event_time 'other');
DROP VIEW counted;
ALTER FOREIGN TABLE timed OPTIONS (SET event_time 'other');
TRUNCATE timed;
SET TimeZone = 'Europe/Paris';
ALTER FOREIGN TABLE timed OPTIONS (SET event_time 'other');
SET TimeZone = 'UTC';
TABLE shown;
ALTER FOREIGN TABLE timed OPTIONS (SET time_zone 'UTC');
INSERT INTO timed (other) VALUES ('2020-07-01 12:00');
TABLE shown;
SELECT weir.advance('timed', timestamp '2020-07-01 13:00');
TABLE shown;
SELECT weir.advance('timed', timestamptz '2020-07-01 13:00');
SELECT weir.sync();
TABLE shown;

DROP VIEW shown;
DROP FOREIGN TABLE timed;
DROP ROLE regress_weir_producer;
