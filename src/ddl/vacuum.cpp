// VACUUM and ANALYZE of a stream or a continuous view go to its tables, which its owner owns and
// cannot name. The server checks the rights on each.

#include "catalog/schema.h"
#include "catalog/stream.h"
#include "catalog/view.h"
#include "ddl/command.h"
#include "pg/nodes.h"

extern "C" {
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

// NIL for any other relation. A list of columns is for the server to refuse.
List* tables_behind(const VacuumRelation* named) {
  const Oid relation = named->relation == nullptr ? InvalidOid : peek(named->relation);
  if (named->va_cols != NIL ||
      (!catalog::is_stream(relation) && !catalog::is_continuous_view(relation))) {
    return NIL;
  }
  List* tables = NIL;
  const List* storage = catalog::storage_of(relation);
  for (int i = 0; i < list_length(storage); ++i) {
    const Oid table = list_nth_oid(storage, i);
    if (get_rel_relkind(table) == RELKIND_RELATION)
      tables = lappend(tables, makeVacuumRelation(nullptr, table, NIL));
  }
  return tables;
}

}  // namespace

bool vacuum(const Command& command) {
  VacuumStmt* statement = pg::copy(pg::as<VacuumStmt>(command.statement()));
  List* relations = NIL;
  bool is_ours = false;
  for (VacuumRelation* named : pg::each<VacuumRelation>(statement->rels)) {
    const List* tables = tables_behind(named);
    relations = tables == NIL ? lappend(relations, named) : list_concat(relations, tables);
    is_ours = is_ours || tables != NIL;
  }
  if (!is_ours) return false;
  statement->rels = relations;
  command.run(statement);
  return true;
}

}  // namespace weir::ddl
