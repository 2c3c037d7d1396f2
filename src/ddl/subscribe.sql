CREATE FUNCTION weir.subscribe(name text, relation regclass) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_subscribe';
COMMENT ON FUNCTION weir.subscribe(text, regclass) IS
  'keeps a stream''s events, or the changes to a continuous view or a table, for weir.poll()';

CREATE FUNCTION weir.unsubscribe(name text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_unsubscribe';
COMMENT ON FUNCTION weir.unsubscribe(text) IS 'drops a subscription';
