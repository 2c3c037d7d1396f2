-- How far a stream's connector has got, and how it is doing. Only the worker that has claimed the
-- stream writes its row, in the transaction that writes the events.
CREATE TABLE weir_data._connections (
  stream regclass PRIMARY KEY,
  identity text NOT NULL,      -- see connector::Stream
  "position" text,             -- a source's JSON
  next_event bigint NOT NULL,  -- to be sent
  state text NOT NULL,
  lag bigint,
  error_code text,
  error_message text
) USING heap;

-- For the option `dedup_key`: hashes of what a stream has taken; see runtime/connectors/seen_keys.h.
CREATE TABLE weir_data._seen_keys (
  stream regclass NOT NULL,
  hash uuid NOT NULL,
  seen_at timestamptz NOT NULL,
  PRIMARY KEY (stream, hash)
) USING heap;
CREATE INDEX _seen_keys_age ON weir_data._seen_keys (stream, seen_at);

SELECT pg_extension_config_dump('weir_data._connections', '');
SELECT pg_extension_config_dump('weir_data._seen_keys', '');
