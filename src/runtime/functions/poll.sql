CREATE FUNCTION weir.poll(name text, max_rows integer DEFAULT 1000, wait interval DEFAULT '0 s')
  RETURNS TABLE ("position" bigint, diff integer, data jsonb)
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_poll';
COMMENT ON FUNCTION weir.poll(text, integer, interval) IS
  'returns a subscription''s next rows, and moves it on if the transaction commits';
