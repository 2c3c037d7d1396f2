-- See catalog/frame.h. What is in this schema belongs to users, and not to the extension.
CREATE SCHEMA weir_frames;
COMMENT ON SCHEMA weir_frames IS 'query frames, and the continuous views that their users share';
GRANT USAGE ON SCHEMA weir_frames TO PUBLIC;

CREATE FUNCTION weir_internal.argument(name text, declared regtype, of_base_type anyelement)
  RETURNS anyelement LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'weir_continuous_only';
COMMENT ON FUNCTION weir_internal.argument IS 'the stored form of a hole in a frame';

CREATE FUNCTION weir.create_frame(name text, query text, parameters jsonb DEFAULT '{}',
                                  description text DEFAULT NULL, help text DEFAULT NULL,
                                  options jsonb DEFAULT '{}', replace boolean DEFAULT false)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'weir_create_frame';
COMMENT ON FUNCTION weir.create_frame IS 'stores a continuous query that has {{holes}}';

CREATE FUNCTION weir.drop_frame(frame text, if_exists boolean DEFAULT false,
                                cascade boolean DEFAULT false)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'weir_drop_frame';
COMMENT ON FUNCTION weir.drop_frame IS 'drops a frame';

CREATE FUNCTION weir.open_frame(frame text, view_name text, arguments jsonb DEFAULT '{}')
  RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME', 'weir_open_frame';
COMMENT ON FUNCTION weir.open_frame IS 'fills in a frame, and makes a view of its running result';

CREATE FUNCTION weir.grant_frame(frame text, role text)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'weir_grant_frame';
COMMENT ON FUNCTION weir.grant_frame IS 'lets a role find and open a frame';

CREATE FUNCTION weir.revoke_frame(frame text, role text)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'weir_revoke_frame';
COMMENT ON FUNCTION weir.revoke_frame IS
  'takes a frame from a role, and with it the rows of the views that it has opened';

CREATE FUNCTION weir_data._frames()
  RETURNS TABLE (name text, description text, help text, parameters jsonb, query text,
                 options jsonb, owner regrole)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'weir_frames';

CREATE VIEW weir.frames AS SELECT * FROM weir_data._frames();
COMMENT ON VIEW weir.frames IS 'each frame that the current role may open';
GRANT SELECT ON weir.frames TO PUBLIC;

-- A frame is found by any of the words, or by the beginning of a word, which counts for less. A
-- beginning is also compared as it was typed, since it need not have the stem of the whole word.
CREATE FUNCTION weir.search_frames(words text DEFAULT '')
  RETURNS TABLE (name text, description text, help text, rank real)
  LANGUAGE sql STABLE
BEGIN ATOMIC
  WITH wanted AS (
    SELECT string_agg(term, ' | ') FILTER (WHERE is_stem)::tsquery AS stems,
           string_agg(term || ':*', ' | ')::tsquery AS beginnings
    FROM (SELECT lexeme, true FROM unnest(to_tsvector(left(words, 1000)))
          UNION ALL
          SELECT lexeme, false FROM unnest(to_tsvector('simple', left(words, 1000)))
          WHERE length(to_tsvector(lexeme)) > 0) w (word, is_stem),
         CAST(array_to_tsvector(ARRAY[word]) AS text) term)
  SELECT f.name, f.description, f.help,
         coalesce(ts_rank(d[1], stems) + ts_rank(d[1] || d[2], beginnings) / 20, 0)::real
  FROM wanted, weir.frames f,
       LATERAL (SELECT array_agg(setweight(to_tsvector(c, coalesce(f.description, '')), 'A') ||
                                 setweight(to_tsvector(c, f.name), 'B') ||
                                 to_tsvector(c, coalesce(f.help, '')) ORDER BY n)
                FROM (VALUES (1, get_current_ts_config()), (2, 'simple')) v (n, c)) documents (d)
  WHERE coalesce(words, '') !~ '[^[:space:]]' OR d[1] || d[2] @@ beginnings
  ORDER BY 4 DESC, 1;
END;
COMMENT ON FUNCTION weir.search_frames IS
  'the frames that the current role may open and that match some words, best first';
