-- See plan/plain_select.h. No value of these types can be written, so the functions that take one can
-- trust it and their other arguments.
CREATE TYPE weir_data._plan;
CREATE FUNCTION weir_data._plan_in(cstring) RETURNS weir_data._plan
  LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'weir_clause_only';
CREATE FUNCTION weir_data._plan_out(weir_data._plan) RETURNS cstring
  LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'weir_plan_out';
CREATE TYPE weir_data._plan (input = weir_data._plan_in, output = weir_data._plan_out, like = text);

CREATE TYPE weir_data._result;
CREATE FUNCTION weir_data._result_in(cstring) RETURNS weir_data._result
  LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'weir_clause_only';
CREATE FUNCTION weir_data._result_out(weir_data._result) RETURNS cstring
  LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'weir_plan_out';
CREATE TYPE weir_data._result (
  input = weir_data._result_in, output = weir_data._result_out, like = int8);

CREATE FUNCTION weir_data._given(weir_data._plan) RETURNS boolean
  LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'weir_given';

CREATE FUNCTION weir_data._run_step(internal, VARIADIC "any") RETURNS internal
  LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'weir_run_step';
CREATE FUNCTION weir_data._run_end(internal) RETURNS weir_data._result
  LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'weir_run_end';
CREATE AGGREGATE weir_data._run(VARIADIC "any") (
  sfunc = weir_data._run_step, stype = internal, sspace = 4096,
  finalfunc = weir_data._run_end, parallel = restricted);

CREATE FUNCTION weir_data._rows(weir_data._result) RETURNS SETOF record
  LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 100 AS 'MODULE_PATHNAME', 'weir_rows';

CREATE FUNCTION weir_data._best_in_chunks(weir_data._plan, has_ended boolean, VARIADIC "any")
  RETURNS SETOF record
  LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'weir_best_in_chunks';

CREATE FUNCTION weir_data._field(record, number integer, of_type anyelement) RETURNS anyelement
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'weir_field';
