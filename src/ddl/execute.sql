-- It has no SET clause, as the statements must see the caller's search_path. It is not STRICT, so
-- that a text which came out null is an error and not a silent success.
CREATE FUNCTION weir.execute(statements text) RETURNS void
  LANGUAGE c VOLATILE PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'weir_execute';

COMMENT ON FUNCTION weir.execute(text) IS
  'runs statements in pg_weir''s or stock syntax as the caller, and discards any rows';
