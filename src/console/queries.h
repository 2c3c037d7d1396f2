// weir.queries has a row for each view that was opened on a frame, all with the same figures.
#pragma once

namespace weir::console {

// Those rows, with the name and the kind of the query that each stands for: `runs` and `runs_as`.
inline constexpr const char* kNamedQueries = R"(
  SELECT q.*, coalesce(shared, name) AS runs,
         CASE WHEN shared IS NULL THEN kind ELSE 'frame' END AS runs_as
  FROM weir.queries q, LATERAL (
    SELECT CASE WHEN bool_and(s.relnamespace = 'weir_frames'::regnamespace)
                THEN min(s.oid)::regclass END
    FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
         JOIN pg_class s ON (refclassid, refobjid) = (s.tableoid, s.oid)
    WHERE kind = 'view' AND ev_class = name AND ev_type = '1' AND s.oid <> name) b (shared))";

}  // namespace weir::console
