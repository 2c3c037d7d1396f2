CREATE FUNCTION weir.advance(stream regclass, t timestamptz) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_advance';
COMMENT ON FUNCTION weir.advance(regclass, timestamptz) IS
  'raises a stream''s clock and watermark to at least this time';

CREATE FUNCTION weir.advance(stream regclass, t timestamp) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_advance_local';
COMMENT ON FUNCTION weir.advance(regclass, timestamp) IS
  'raises a stream''s clock and watermark to at least this time, read as its events'' times are';
