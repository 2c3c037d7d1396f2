-- A subscription is lost once its stream's tail has passed next_event. So only sessions write here,
-- and the worker never has to wait for one.
CREATE TABLE weir_data._subscriptions (
  name text COLLATE "C" PRIMARY KEY,
  owner regrole NOT NULL,
  relation regclass NOT NULL,
  stream regclass NOT NULL,  -- the relation, or its change log
  next_event bigint NOT NULL,
  polled_at timestamptz
) USING heap;
CREATE INDEX _subscriptions_stream ON weir_data._subscriptions (stream);

SELECT pg_extension_config_dump('weir_data._subscriptions', '');
