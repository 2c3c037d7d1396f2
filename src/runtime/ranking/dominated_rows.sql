CREATE FUNCTION weir_data._keep_unbeaten() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'weir_keep_unbeaten';
