#include "catalog/transform.h"

#include "catalog/options.h"
#include "catalog/schema.h"
#include "catalog/view.h"
#include "pg/nodes.h"
#include "pg/rows.h"

extern "C" {
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_depend.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "rewrite/prs2lock.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"
}

namespace weir::catalog {
namespace {

DefElem* transform_option(Oid relation) {
  return find_option(stored_view_options(relation).ours, "transform");
}

}  // namespace

bool is_transform(Oid relation) {
  return is_continuous_view(relation) && transform_option(relation) != nullptr;
}

const char* noun_for(Oid query) { return is_transform(query) ? "transform" : "continuous view"; }

Query* insert_of(Oid definition) {
  Relation relation = table_open(definition, AccessShareLock);
  Query* insert = nullptr;
  for (const RewriteRule* rule :
       std::span(relation->rd_rules->rules, relation->rd_rules->numLocks)) {
    if (rule->event == CMD_INSERT && list_length(rule->actions) == 1)
      insert = pg::copy(linitial_node(Query, rule->actions));
  }
  table_close(relation, NoLock);
  if (insert == nullptr || insert->commandType != CMD_INSERT) return nullptr;
  insert->targetList = pg::replace_nodes(insert->targetList, [](Node* node, Index) -> Param* {
    const auto* column = pg::as<Var>(node);
    if (!IsA(node, Var) || column->varno != PRS2_NEW_VARNO) return nullptr;
    auto* parameter = makeNode(Param);
    parameter->paramkind = PARAM_EXTERN;
    parameter->paramid = column->varattno;
    parameter->paramtype = column->vartype;
    parameter->paramtypmod = column->vartypmod;
    parameter->paramcollid = column->varcollid;
    parameter->location = -1;
    return parameter;
  });
  return insert;
}

Oid target_of(const Query* insert) {
  return rt_fetch(insert->resultRelation, insert->rtable)->relid;
}

void tie_to_target(Oid transform, Oid target) {
  if (const Oid old = tied_target(transform); OidIsValid(old)) {
    for (const DependencyType type : {DEPENDENCY_NORMAL, DEPENDENCY_AUTO}) {
      deleteDependencyRecordsForSpecific(RelationRelationId, transform, type, RelationRelationId,
                                         old);
    }
  }
  const bool goes_with_it = strcmp(defGetString(transform_option(transform)), kOfStream) == 0;
  const ObjectAddress dependant{RelationRelationId, transform, 0};
  const ObjectAddress referenced{RelationRelationId, target, 0};
  recordDependencyOn(&dependant, &referenced, goes_with_it ? DEPENDENCY_AUTO : DEPENDENCY_NORMAL);
  if (goes_with_it) {
    // Or it would hold on to the stream, and to others that are dropped with that.
    const ObjectAddress definition{RelationRelationId, definition_of(transform), 0};
    recordDependencyOn(&definition, &referenced, DEPENDENCY_AUTO);
  }
  CommandCounterIncrement();
}

Oid tied_target(Oid transform) {
  Oid target = InvalidOid;
  pg::OrderedScan scan(
      DependRelationId, DependDependerIndexId,
      {pg::index_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(RelationRelationId)),
       pg::index_key(2, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(transform))},
      SnapshotSelf);
  pg::scan_in_order(scan, [&](pg::RowView row) {
    const auto* link = reinterpret_cast<Form_pg_depend>(GETSTRUCT(row.tuple));
    if (link->refclassid == RelationRelationId && !is_internal(link->refobjid))
      target = link->refobjid;
    return true;
  });
  return target;
}

const char* transform_sql(Oid transform) {
  const Oid definition = definition_of(transform);
  const char* head = psprintf("CREATE CONTINUOUS TRANSFORM %s AS\n", qualified_name(transform));
  char* select =
      TextDatumGetCString(DirectFunctionCall1(pg_get_viewdef, ObjectIdGetDatum(definition)));
  *strrchr(select, ';') = '\0';
  Query* insert = insert_of(definition);
  if (insert == nullptr) return psprintf("%s%s", head, select);

  // The server spells the INSERT with and without its ON CONFLICT, and the SELECT goes between.
  const char* whole = pg_get_querydef(insert, false);
  insert->onConflict = nullptr;
  const char* plain = pg_get_querydef(insert, false);
  const std::string_view text = plain;
  const auto length = static_cast<int>(std::min(text.find("\n  VALUES ("), text.size()));
  return psprintf("%s%.*s\n%s%s", head, length, plain, select, whole + text.size());
}

}  // namespace weir::catalog
