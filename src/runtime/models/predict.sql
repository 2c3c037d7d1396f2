-- See pg/models/named_models.h. What is in this schema belongs to users, and not to the extension.
CREATE SCHEMA weir_models;
COMMENT ON SCHEMA weir_models IS 'the models that weir.predict() knows by name';
GRANT USAGE ON SCHEMA weir_models TO PUBLIC;

CREATE FUNCTION weir.load_model(name text, pmml weir.model) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  relation text;
BEGIN
  IF name IS NULL OR pmml IS NULL THEN
    RAISE null_value_not_allowed
      USING MESSAGE = 'the arguments of weir.load_model() must not be null';
  END IF;
  IF name = '' OR name <> name::name::text THEN
    RAISE invalid_name USING MESSAGE = 'the name of a model must have 1 to 63 bytes';
  END IF;
  relation := format('weir_models.%I', name);
  IF to_regclass(relation) IS NULL THEN
    -- The key allows one row. Its index has a name that no model is likely to want.
    EXECUTE format('CREATE TABLE %s (model weir.model NOT NULL, loaded_at timestamptz NOT NULL,'
                   ' single boolean DEFAULT true CHECK (single) CONSTRAINT %I PRIMARY KEY)',
                   relation, 'weir_' || replace(gen_random_uuid()::text, '-', ''));
  END IF;
  EXECUTE format('INSERT INTO %s (model, loaded_at) VALUES ($1, now()) ON CONFLICT (single)'
                 ' DO UPDATE SET model = excluded.model, loaded_at = excluded.loaded_at', relation)
    USING pmml;
END $$;
CREATE FUNCTION weir.load_model(name text, pmml text) RETURNS void
  LANGUAGE sql RETURN weir.load_model(name, pmml::weir.model);
CREATE FUNCTION weir.load_model(name text, pmml xml) RETURNS void
  LANGUAGE sql RETURN weir.load_model(name, pmml::text);
COMMENT ON FUNCTION weir.load_model(text, weir.model) IS
  'stores a model under a name, or replaces it';
COMMENT ON FUNCTION weir.load_model(text, text) IS 'stores a model under a name, or replaces it';
COMMENT ON FUNCTION weir.load_model(text, xml) IS 'stores a model under a name, or replaces it';

-- Those that take text are for a literal of JSON, which would otherwise have no type.
CREATE FUNCTION weir.predict(name text, features "any") RETURNS jsonb
  LANGUAGE c STABLE STRICT PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'weir_predict_by_name';
CREATE FUNCTION weir.predict(name text, features text) RETURNS jsonb
  LANGUAGE c STABLE STRICT PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'weir_predict_by_name';
CREATE FUNCTION weir.predict(model weir.model, features "any") RETURNS jsonb
  LANGUAGE c STABLE STRICT PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'weir_predict';
CREATE FUNCTION weir.predict(model weir.model, features text) RETURNS jsonb
  LANGUAGE c STABLE STRICT PARALLEL SAFE COST 20 AS 'MODULE_PATHNAME', 'weir_predict';
COMMENT ON FUNCTION weir.predict(text, "any") IS 'scores a jsonb, a row or an array with a model';
COMMENT ON FUNCTION weir.predict(text, text) IS 'scores a text of JSON with a model';
COMMENT ON FUNCTION weir.predict(weir.model, "any") IS
  'scores a jsonb, a row or an array with a model';
COMMENT ON FUNCTION weir.predict(weir.model, text) IS 'scores a text of JSON with a model';
