-- `columns` is a null of the stream's row type, which gives the result its own.
CREATE FUNCTION weir.chunks(stream regclass, columns anyelement, size bigint DEFAULT NULL,
                            seconds double precision DEFAULT NULL) RETURNS SETOF anyelement
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_chunks';
COMMENT ON FUNCTION weir.chunks(regclass, anyelement, bigint, double precision) IS
  'what SELECT STREAM is rewritten to: a stream''s new events, without end';
