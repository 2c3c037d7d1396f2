CREATE SCHEMA weir;
COMMENT ON SCHEMA weir IS 'functions and monitoring views of pg_weir';
GRANT USAGE ON SCHEMA weir TO PUBLIC;

-- Not for users. But their statements are rewritten to calls of these functions, so every role can
-- name them, and they trust no argument. Dumps name them too, so they stay as public names do.
CREATE SCHEMA weir_internal;
COMMENT ON SCHEMA weir_internal IS 'what the statements of pg_weir are rewritten to';
GRANT USAGE ON SCHEMA weir_internal TO PUBLIC;

-- Nobody is granted the use of this schema, so only a superuser can name what is in it. The names
-- that begin with an underscore are the extension's; the rest belong to one stream or view each.
CREATE SCHEMA weir_data;
COMMENT ON SCHEMA weir_data IS 'internal storage of pg_weir';

-- Orders the transactions that write events. This and the next are used through stream/numbers.h.
CREATE SEQUENCE weir_data._commit_numbers;
-- Tells apart spilled transactions, groups, chunks of inputs and dead letters.
CREATE SEQUENCE weir_data._ids;

-- The latest tick: every commit number up to `high` has its place, but for the gaps.
CREATE TABLE weir_data._sequencer (
  id oid PRIMARY KEY,
  tick bigint NOT NULL,
  high bigint NOT NULL,
  gaps bigint[] NOT NULL,  -- pairs of first and last
  arrival timestamptz NOT NULL,
  encoding text NOT NULL,  -- of the text in stored bytes, which a restore does not convert
  collation_name text NOT NULL  -- under which that text was compared; see ddl/collation.h
) USING heap;

-- How much of a stream has been put in order. Events and bytes count from its creation.
CREATE TABLE weir_data._heads (
  stream regclass PRIMARY KEY,
  events bigint NOT NULL,
  bytes bigint NOT NULL,
  segment_ends bigint[] NOT NULL,  -- a segment holds nothing of the events from here on
  clock bigint NOT NULL,           -- this and the rest as in engine/stream_clock.h
  watermark bigint NOT NULL,
  active_at timestamptz NOT NULL,
  wall timestamptz NOT NULL,
  slot bigint NOT NULL,
  lateness bigint NOT NULL,
  idle_timeout bigint NOT NULL,
  max_ahead bigint NOT NULL,
  marks bigint NOT NULL,      -- see stream/log.h
  first_mark bigint NOT NULL  -- those before it are in the terms of an earlier event_time
) USING heap;

-- How much of it is no longer retained.
CREATE TABLE weir_data._tails (
  stream regclass PRIMARY KEY,
  events bigint NOT NULL,
  bytes bigint NOT NULL,
  reclaimed bigint NOT NULL,  -- events before this may be gone from the disk as well
  segment bigint NOT NULL,    -- where writers are to append
  latest bigint NOT NULL,     -- the greatest time of those events
  slot bigint NOT NULL        -- of the event_time that this is in the terms of, as in _heads
) USING heap;

-- How far a query has read each of its streams. Its rows are written together.
CREATE TABLE weir_data._positions (
  query regclass NOT NULL,
  number bigint NOT NULL,  -- from 0
  streams bigint NOT NULL,
  stream regclass NOT NULL,
  next_event bigint NOT NULL,
  next_mark bigint NOT NULL,
  events_in bigint NOT NULL,
  stepped_at timestamptz NOT NULL,
  clock bigint NOT NULL,  -- this and the rest as in engine/time.h
  watermark bigint NOT NULL,
  alarm_clock bigint NOT NULL,
  alarm_watermark bigint NOT NULL,
  dormant boolean NOT NULL,  -- it has also read all before its stream's floor
  events_shed bigint NOT NULL,
  PRIMARY KEY (query, number)
) USING heap;
CREATE INDEX _positions_stream ON weir_data._positions (stream, dormant, query);

-- No event before here is still of concern to a dormant query; see runtime/steps/dormancy.h.
CREATE TABLE weir_data._floors (
  stream regclass PRIMARY KEY,
  events bigint NOT NULL,
  marks bigint NOT NULL
) USING heap;

-- The streams that a query's steps have been seen to write, in whatever way. It is not dumped: the
-- next step that writes one notes it again.
CREATE TABLE weir_data._outputs (
  query regclass PRIMARY KEY,
  streams regclass[] NOT NULL
) USING heap;

CREATE TABLE weir_data._statuses (
  query regclass PRIMARY KEY,
  paused boolean NOT NULL,
  seeded boolean NOT NULL,  -- the groups that exist without any event have their rows
  error_code text,
  error_message text,
  definition text
) USING heap;

CREATE TABLE weir_data._dead_letters (
  query regclass NOT NULL,
  retry boolean NOT NULL,
  id bigint NOT NULL,
  stream regclass NOT NULL,
  reason text NOT NULL,
  message text NOT NULL,
  event jsonb,
  batch bytea,  -- the event exactly, as a stored batch; null for the error of a group
  recorded_at timestamptz NOT NULL,
  output bytea,  -- in place of a batch: a transform's row, as in runtime/transforms/rejected_rows.h
  PRIMARY KEY (query, retry, id)
) USING heap;
CREATE INDEX _dead_letters_age ON weir_data._dead_letters (recorded_at);

-- Nothing runs until this is populated. A restore refreshes it last, after all data and indexes;
-- otherwise the first use of a stream does.
CREATE MATERIALIZED VIEW weir_data._ready USING heap AS SELECT WITH NO DATA;

SELECT pg_extension_config_dump('weir_data._commit_numbers', '');
SELECT pg_extension_config_dump('weir_data._ids', '');
SELECT pg_extension_config_dump('weir_data._sequencer', '');
SELECT pg_extension_config_dump('weir_data._heads', '');
SELECT pg_extension_config_dump('weir_data._tails', '');
SELECT pg_extension_config_dump('weir_data._positions', '');
SELECT pg_extension_config_dump('weir_data._floors', '');
SELECT pg_extension_config_dump('weir_data._statuses', '');
SELECT pg_extension_config_dump('weir_data._dead_letters', '');
SELECT pg_extension_config_dump('weir_data._ready', '');
