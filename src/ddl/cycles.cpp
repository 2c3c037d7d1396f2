#include "ddl/cycles.h"

#include <utility>

#include "catalog/schema.h"
#include "catalog/transform.h"
#include "pg/nodes.h"
#include "plan/plan.h"
#include "runtime/ranking/dominated_rows.h"

extern "C" {
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "lib/stringinfo.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

bool is_partition_of(Oid table, Oid ancestor) {
  return get_rel_relispartition(table) && list_member_oid(get_partition_ancestors(table), ancestor);
}

bool share_rows(Oid one, Oid other) {
  return one == other || is_partition_of(one, other) || is_partition_of(other, one);
}

struct Transform {
  Oid view;
  Oid target;
};

pg::Array<Transform> all_transforms() {
  pg::Array<Transform> transforms;
  const List* views = catalog::all_continuous_views();
  for (int i = 0; i < list_length(views); ++i) {
    const Oid view = list_nth_oid(views, i);
    const Oid target = catalog::is_transform(view) ? catalog::tied_target(view) : InvalidOid;
    const List* tables = runtime::pushed_through(target);
    for (int j = 0; j < list_length(tables); ++j)
      transforms.push_back({view, list_nth_oid(tables, j)});
  }
  return transforms;
}

// Goes upstream from a query, looking for that query.
class Search {
 public:
  Search(Oid start, const pg::Array<Transform>& transforms)
      : start_(start), transforms_(transforms) {}

  // The relations that rows pass from the start to `query`, both included; or NIL.
  List* path_to(Oid query) {
    check_stack_depth();
    seen_ = lappend_oid(seen_, query);
    for (const plan::Input* input : plan::outline_of(query)->inputs) {
      if (List* path = path_into(input->relation)) return lappend_oid(path, query);
    }
    return NIL;
  }

 private:
  List* path_through(Oid query) {
    if (query == start_) return list_make1_oid(query);
    return list_member_oid(seen_, query) ? NIL : path_to(query);
  }

  List* path_into(Oid relation) {
    if (catalog::is_continuous_view(relation)) return path_through(relation);
    for (const auto [view, target] : transforms_) {
      List* path = share_rows(target, relation) ? path_through(view) : NIL;
      if (path == NIL) continue;
      path = lappend_oid(path, target);
      return target == relation ? path : lappend_oid(path, relation);
    }
    return NIL;
  }

  Oid start_;
  pg::Array<Transform> transforms_;
  List* seen_ = NIL;
};

void check(Oid query, const pg::Array<Transform>& transforms) {
  const List* cycle = Search(query, transforms).path_to(query);
  if (cycle == NIL) return;
  StringInfo names = makeStringInfo();
  for (int i = 0; i < list_length(cycle); ++i)
    appendStringInfo(names, "%s%s", i == 0 ? "" : " -> ", get_rel_name(list_nth_oid(cycle, i)));
  ereport(
      ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
      errmsg("continuous queries cannot form a cycle: %s", names->data),
      errdetail("Each row that %s writes would come back to it.", catalog::qualified_name(query)),
      errhint("Write to a table or a stream that is not upstream of the query."));
}

}  // namespace

void wait_for_other_definitions() {
  LockDatabaseObject(NamespaceRelationId, catalog::internal_schema(), 2, ExclusiveLock);
}

void check_no_cycle_through(Oid table) {
  bool has_waited = false;
  for (const auto [view, target] : all_transforms()) {
    if (!share_rows(target, table)) continue;
    if (!std::exchange(has_waited, true)) wait_for_other_definitions();
    check(view, all_transforms());
  }
}

void check_no_cycle(Oid query) {
  wait_for_other_definitions();
  check(query, all_transforms());
}

void check_new_cycles(const Command& command) {
  const Node* statement = command.statement();
  if (IsA(statement, ViewStmt) && pg::as<ViewStmt>(statement)->replace && !IsBinaryUpgrade) {
    const Oid view = peek(pg::as<ViewStmt>(statement)->view);
    if (catalog::is_continuous_view(view) && !catalog::is_transform(view)) check_no_cycle(view);
  }
  if (!IsA(statement, AlterTableStmt) || !OidIsValid(catalog::internal_schema())) return;
  const auto* change = pg::as<AlterTableStmt>(statement);
  if (change->objtype != OBJECT_INDEX &&
      linitial_node(AlterTableCmd, change->cmds)->subtype == AT_AttachPartition) {
    CommandCounterIncrement();
    check_no_cycle_through(peek(change->relation));
  }
}

}  // namespace weir::ddl
