CREATE FUNCTION weir.sync(timeout interval DEFAULT NULL) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_sync';
COMMENT ON FUNCTION weir.sync(interval) IS
  'waits until every running query has read all that is committed';

CREATE FUNCTION weir.retry(query regclass) RETURNS bigint
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'weir_retry';
COMMENT ON FUNCTION weir.retry(regclass) IS
  'feeds a query its dead letters again, and returns how many';

CREATE FUNCTION weir.explain(query regclass) RETURNS SETOF text
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'weir_explain';
COMMENT ON FUNCTION weir.explain(regclass) IS 'shows the operators of a query';

-- Each of these four leaves out what the caller may not read.
CREATE FUNCTION weir_data._streams()
  RETURNS TABLE (name regclass, events bigint, bytes bigint, clock timestamptz,
                 watermark timestamptz, connector text, direction text, state text,
                 "position" jsonb, lag bigint, last_error text, events_in bigint)
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_streams';

CREATE FUNCTION weir_data._queries()
  RETURNS TABLE (name regclass, state text, events_in bigint, lag_events bigint, lag interval,
                 state_bytes bigint, last_error text, definition text, kind text,
                 sources regclass[], target regclass, shed_events bigint)
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_queries';

CREATE FUNCTION weir_data._subscribers()
  RETURNS TABLE (name text, relation regclass, owner regrole, state text, "position" bigint,
                 lag_events bigint, lag_bytes bigint, last_poll timestamptz)
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_subscriptions';

CREATE FUNCTION weir_data._workers()
  RETURNS TABLE (pid int, database name, query regclass)
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_workers';

CREATE VIEW weir.streams AS SELECT * FROM weir_data._streams();
COMMENT ON VIEW weir.streams IS 'each stream, how much of it is retained, its time and its connector';

CREATE VIEW weir.queries AS
  SELECT name, kind, state, events_in, lag_events, lag, state_bytes,
         shed_events, last_error, definition, sources, target
  FROM weir_data._queries();
COMMENT ON VIEW weir.queries IS 'each continuous query, and how far behind it is';

CREATE VIEW weir.subscriptions AS SELECT * FROM weir_data._subscribers();
COMMENT ON VIEW weir.subscriptions IS 'each subscription, and how far behind it is';

CREATE VIEW weir.workers AS SELECT * FROM weir_data._workers();
COMMENT ON VIEW weir.workers IS 'the processes that run continuous queries';

-- A message can quote any value that the query's owner may read, so only that role sees it.
CREATE VIEW weir.dead_letters WITH (security_barrier) AS
  SELECT nullif(d.query, d.stream)::regclass AS query, s.stream, d.reason, d.message,
         CASE WHEN d.batch IS NULL OR pg_catalog.has_table_privilege(s.stream, 'SELECT')
              THEN d.event END AS event,
         d.recorded_at
  FROM weir_data._dead_letters d JOIN pg_catalog.pg_class c ON c.oid = d.query,
       weir_data._shown_as(d.stream) s (stream)
  WHERE pg_catalog.pg_has_role(c.relowner, 'USAGE')
     OR pg_catalog.pg_has_role('pg_read_all_data', 'USAGE');
COMMENT ON VIEW weir.dead_letters IS 'what a query or a connector has set aside, and why';

GRANT SELECT ON weir.streams, weir.queries, weir.subscriptions, weir.workers, weir.dead_letters
  TO PUBLIC;
