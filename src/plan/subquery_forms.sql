-- Raises the error of a scalar subquery that has this many rows; see plan/subquery_forms.h.
CREATE FUNCTION weir_data._too_many_rows(bigint) RETURNS boolean
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_too_many_rows';
