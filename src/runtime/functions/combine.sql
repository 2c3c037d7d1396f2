-- See combine_rewrite.h. The aggregate that users name only gives the call its type.
CREATE FUNCTION weir_data._combine_refused(anyelement, anyelement) RETURNS anyelement
  LANGUAGE c PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_combine_refused';
CREATE FUNCTION weir_data._combine_refused(anyelement) RETURNS anyelement
  LANGUAGE c PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_combine_refused';
CREATE AGGREGATE weir.combine(anyelement) (
  sfunc = weir_data._combine_refused, stype = anyelement, finalfunc = weir_data._combine_refused);
COMMENT ON AGGREGATE weir.combine(anyelement) IS
  'computes an aggregate of a continuous view over several of its rows';

-- Names an aggregate of a view. No value of it can be written, so the functions that take one can
-- trust their other arguments.
CREATE TYPE weir_data._call;
CREATE FUNCTION weir_data._call_in(cstring) RETURNS weir_data._call
  LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'weir_combine_refused';
CREATE FUNCTION weir_data._call_out(weir_data._call) RETURNS cstring
  LANGUAGE internal IMMUTABLE STRICT AS 'int8out';
CREATE TYPE weir_data._call (input = weir_data._call_in, output = weir_data._call_out, like = int8);

CREATE FUNCTION weir_data._parts(weir_data._call, state bytea) RETURNS bytea
  LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'weir_parts';

CREATE FUNCTION weir_data._gather_step(internal, weir_data._call, parts bytea) RETURNS internal
  LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'weir_gather_step';
CREATE FUNCTION weir_data._gather_end(internal) RETURNS bytea
  LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'weir_gather_end';
CREATE AGGREGATE weir_data._gather(weir_data._call, parts bytea) (
  sfunc = weir_data._gather_step, stype = internal, sspace = 1024,
  finalfunc = weir_data._gather_end, parallel = restricted);

CREATE FUNCTION weir_data._combined(weir_data._call, parts bytea, anyelement) RETURNS anyelement
  LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'weir_combined';
