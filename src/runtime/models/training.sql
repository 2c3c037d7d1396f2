-- The state of each is a stored learner; see engine/models/learner.h.
CREATE FUNCTION weir_data._learnt_model(bytea) RETURNS weir.model
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_learnt_model';

CREATE FUNCTION weir_data._linear_step(bytea, float8, float8[]) RETURNS bytea
  LANGUAGE c IMMUTABLE PARALLEL SAFE COST 5 AS 'MODULE_PATHNAME', 'weir_linear_step';
CREATE FUNCTION weir_data._learner_merge(bytea, bytea) RETURNS bytea
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_learner_merge';
CREATE AGGREGATE weir.linear_regression(target float8, features float8[]) (
  sfunc = weir_data._linear_step, stype = bytea, sspace = 2048,
  combinefunc = weir_data._learner_merge, finalfunc = weir_data._learnt_model, parallel = safe);
COMMENT ON AGGREGATE weir.linear_regression(float8, float8[]) IS 'learns a model by least squares';

-- Of the rest only k-means can be merged. The others depend on the order of their rows.
CREATE FUNCTION weir_data._logistic_step(bytea, anyelement, float8[]) RETURNS bytea
  LANGUAGE c STABLE PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'weir_logistic_step';
CREATE AGGREGATE weir.logistic_regression(label anyelement, features float8[]) (
  sfunc = weir_data._logistic_step, stype = bytea, sspace = 32768,
  finalfunc = weir_data._learnt_model, parallel = safe);
COMMENT ON AGGREGATE weir.logistic_regression(anyelement, float8[]) IS 'learns a linear classifier';

CREATE FUNCTION weir_data._tree_step(bytea, anyelement, float8[]) RETURNS bytea
  LANGUAGE c STABLE PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'weir_tree_step';
CREATE AGGREGATE weir.hoeffding_tree(label anyelement, features float8[]) (
  sfunc = weir_data._tree_step, stype = bytea, sspace = 8192, finalfunc = weir_data._learnt_model,
  parallel = safe);
COMMENT ON AGGREGATE weir.hoeffding_tree(anyelement, float8[]) IS 'learns a decision tree';

CREATE FUNCTION weir_data._kmeans_step(bytea, float8[], int) RETURNS bytea
  LANGUAGE c IMMUTABLE PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'weir_kmeans_step';
CREATE AGGREGATE weir.kmeans(features float8[], k int) (
  sfunc = weir_data._kmeans_step, stype = bytea, sspace = 16384,
  finalfunc = weir_data._learnt_model, combinefunc = weir_data._learner_merge, parallel = safe);
COMMENT ON AGGREGATE weir.kmeans(float8[], int) IS 'learns the centres of k clusters';

CREATE FUNCTION weir_data._drift_step(bytea, float8) RETURNS bytea
  LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_drift_step';
CREATE FUNCTION weir_data._drift_step(bytea, float8, float8) RETURNS bytea
  LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_drift_step';
CREATE FUNCTION weir_data._drift_report(bytea) RETURNS jsonb
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_drift_report';
CREATE AGGREGATE weir.drift(x float8) (
  sfunc = weir_data._drift_step, stype = bytea, sspace = 4096, finalfunc = weir_data._drift_report,
  parallel = safe);
CREATE AGGREGATE weir.drift(x float8, delta float8) (
  sfunc = weir_data._drift_step, stype = bytea, sspace = 4096, finalfunc = weir_data._drift_report,
  parallel = safe);
COMMENT ON AGGREGATE weir.drift(float8) IS 'notices changes in the mean of a series';
COMMENT ON AGGREGATE weir.drift(float8, float8) IS 'notices changes in the mean of a series';
