#include "console/view_guard.h"

namespace weir::console {
namespace {

// A continuous view's own expressions have run in the worker. Two kinds are left for its reader:
// the planner computes the constant parts of an index's expressions, and the view's rule can cast
// to a domain. Either is harmless if it calls only immutable functions that the reader can trust,
// and makes no value of a type that could have a domain within.
constexpr const char* kForeignCode = R"(
  WITH RECURSIVE reached (class, id) AS (
    SELECT 'pg_class'::regclass::oid, $1::regclass::oid
    UNION
    SELECT next.* FROM reached, LATERAL (
      SELECT refclassid, refobjid
      FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
      WHERE (class, id) = ('pg_class'::regclass, ev_class) AND ev_type = '1'
      UNION ALL
      SELECT class, typbasetype FROM pg_type WHERE (class, id) = (tableoid, oid)) next
  ), code (place, author, tree) AS (
    SELECT part.* FROM reached, LATERAL (
      SELECT 'the index ' || quote_ident(relname), relowner, concat(indexprs, indpred)
      FROM pg_index JOIN pg_class c ON c.oid = indexrelid
      WHERE (class, id) = (c.tableoid, indrelid)
      UNION ALL
      SELECT 'a constraint of the domain ' || t.oid::regtype, typowner, conbin::text
      FROM pg_constraint JOIN pg_type t ON t.oid = contypid
      WHERE (class, id) = (t.tableoid, contypid)) part)
  SELECT place, author::regrole
  FROM code, regexp_matches(tree, ':(?:(?:op)?funcid (\d+)|(?:resulttype|typid) (\d+))', 'g') used
  WHERE NOT pg_has_role(author, current_user, 'USAGE') AND coalesce(
    (SELECT provolatile <> 'i' OR NOT pg_has_role(proowner, current_user, 'USAGE')
     FROM pg_proc WHERE oid = used[1]::oid),
    (SELECT typnamespace <> 'pg_catalog'::regnamespace AND
            (typtype NOT IN ('b', 'e') OR typelem <> 0)
     FROM pg_type WHERE oid = used[2]::oid))
  LIMIT 1)";

}  // namespace

void hold_view(Connection& connection, const std::string& view, ViewShape& shape) {
  const Rows found = connection.run(
      "SELECT oid::regclass FROM pg_class WHERE oid = to_regclass($1) AND relkind = 'v'", {view});
  if (found.size() == 0) throw no_such_view(view);
  const std::string name(found.at(0, 0));
  // LOCK would need a right on all the columns.
  connection.parse("SELECT FROM " + name);

  const std::string signature = signature_of(connection, name);
  if (const Rows code = connection.run(kForeignCode, {name}); code.size() > 0) {
    throw Problem(Status::kForbidden,
                  "reading this view would run code of the role " + std::string(code.at(0, 1)) +
                      " with your rights",
                  "It is in " + std::string(code.at(0, 0)) +
                      ". If you trust that role, read the view in SQL.");
  }
  if (signature == shape.signature) return;
  // weir.queries locks every stream's log, which must not last as long as the read.
  connection.run("SAVEPOINT shape");
  shape = shape_of(connection, name);
  shape.signature = signature;
  connection.run("ROLLBACK TO shape");
}

}  // namespace weir::console
