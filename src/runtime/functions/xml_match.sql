CREATE FUNCTION weir_data._check_filter_table(internal) RETURNS internal
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'weir_xml_match_support';

-- Restricted, because the table may be temporary.
CREATE FUNCTION weir.xml_match(filters regclass, doc text, namespaces text[] DEFAULT '{}')
  RETURNS SETOF bigint
  LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100 ROWS 10
  SUPPORT weir_data._check_filter_table AS 'MODULE_PATHNAME', 'weir_xml_match';
COMMENT ON FUNCTION weir.xml_match(regclass, text, text[]) IS
  'returns the ids of the rows (id, path) of a table of XPath filters that a document matches';

CREATE FUNCTION weir.xml_match(filters regclass, doc xml, namespaces text[] DEFAULT '{}')
  RETURNS SETOF bigint
  LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100 ROWS 10
  SUPPORT weir_data._check_filter_table AS 'MODULE_PATHNAME', 'weir_xml_match';
COMMENT ON FUNCTION weir.xml_match(regclass, xml, text[]) IS
  'returns the ids of the rows (id, path) of a table of XPath filters that a document matches';

CREATE FUNCTION weir.check_xpath(path text, namespaces text[] DEFAULT '{}') RETURNS boolean
  LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'weir_check_xpath';
COMMENT ON FUNCTION weir.check_xpath(text, text[]) IS
  'returns true if weir.xml_match() can run a path, and otherwise raises the reason';
