-- What a merged view is made of; see runtime/cluster/request.h.

-- On a node.
CREATE FUNCTION weir_internal._answer(request text, node text) RETURNS SETOF record
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'weir_answer';
COMMENT ON FUNCTION weir_internal._answer(text, text) IS 'what a merged view reads on each node';

CREATE FUNCTION weir_data._may_merge(view regclass) RETURNS boolean
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'weir_may_merge';
CREATE FUNCTION weir_data._export(weir_data._call, state bytea) RETURNS bytea
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'weir_export';

-- On the coordinator.
CREATE AGGREGATE weir_internal._gather(part bytea) (
  sfunc = pg_catalog.byteacat, stype = bytea, sspace = 64);
COMMENT ON AGGREGATE weir_internal._gather(bytea) IS
  'in a merged view, the parts of a group end to end';

-- The nulls after `aggregate` have the types of its result and its arguments.
CREATE FUNCTION weir_internal._merge_states(parts bytea, aggregate regprocedure, anyelement)
  RETURNS anyelement LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'weir_merge_states';
CREATE FUNCTION weir_internal._merge_states(parts bytea, aggregate regprocedure, anyelement,
                                            VARIADIC "any")
  RETURNS anyelement LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'weir_merge_states';
COMMENT ON FUNCTION weir_internal._merge_states(bytea, regprocedure, anyelement) IS
  'in a merged view, an aggregate of the nodes'' states';
COMMENT ON FUNCTION weir_internal._merge_states(bytea, regprocedure, anyelement, "any") IS
  'in a merged view, an aggregate of the nodes'' states';

CREATE FUNCTION weir_internal._merge_inputs(parts bytea) RETURNS SETOF record
  LANGUAGE c STABLE STRICT ROWS 10 AS 'MODULE_PATHNAME', 'weir_merge_inputs';
COMMENT ON FUNCTION weir_internal._merge_inputs(bytea) IS
  'in a merged view, the inputs that the nodes have kept for an aggregate';
