-- A PMML document that has been checked; see pg/models/model_value.h. Its text is that document.
CREATE TYPE weir.model;
CREATE FUNCTION weir_data._model_in(cstring) RETURNS weir.model
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_model_in';
CREATE FUNCTION weir_data._model_out(weir.model) RETURNS cstring
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_model_out';
CREATE FUNCTION weir_data._model_receive(internal) RETURNS weir.model
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_model_receive';
CREATE FUNCTION weir_data._model_send(weir.model) RETURNS bytea
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_model_send';
CREATE TYPE weir.model (
  input = weir_data._model_in, output = weir_data._model_out, receive = weir_data._model_receive,
  send = weir_data._model_send, storage = extended);
COMMENT ON TYPE weir.model IS 'a model for weir.predict(), written as PMML';
