#include "plan/target_sets.h"

#include "pg/compat.h"
#include "pg/nodes.h"
#include "plan/lookup.h"

extern "C" {
#include "nodes/makefuncs.h"
}

namespace weir::plan {
namespace {

// Adds one lookup for all the values that return sets, and replaces those by columns.
void expand_sets(Plan& plan, const pg::Array<Expr**>& values) {
  Query* sets = select_from(nullptr, nullptr);
  sets->hasTargetSRFs = true;
  auto* lookup = pg::make<Lookup>();
  for (Expr** value : values) {
    if (!expression_returns_set(pg::as(*value))) continue;
    const auto number = static_cast<AttrNumber>(list_length(sets->targetList) + 1);
    TargetEntry* target = makeTargetEntry(*value, number, psprintf("set%d", number), false);
    sets->targetList = lappend(sets->targetList, target);
    *value = lookup_column(plan, *lookup, pg::as<Expr>(makeVarFromTargetEntry(1, target)));
  }
  if (sets->targetList == NIL) return;
  lookup->from = select_from_subquery(sets, "the select list's sets", true);
  plan.stages.push_back({lookup});
}

List* key_clauses(const Query* query) {
  if (query->groupClause != NIL) return query->groupClause;
  List* clauses = NIL;
  for (const WindowClause* window : pg::each<WindowClause>(query->windowClause))
    clauses = list_concat(list_concat(clauses, window->partitionClause), window->orderClause);
  return clauses;
}

}  // namespace

void expand_sets_in_keys(Plan& plan, Level& level) {
  Query* query = level.query();
  List* written = NIL;
  for (SortGroupClause* clause : pg::each<SortGroupClause>(key_clauses(query))) {
    Node* key = pg::in_base_columns(query, get_sortgroupclause_expr(clause, query->targetList));
    if (expression_returns_set(key)) written = list_append_unique(written, key);
  }
  if (written == NIL) return;
  const std::span<Expr*> keys = pg::each<Expr>(pg::as<List>(level.translate(written)));
  pg::Array<Expr**> values;
  for (Expr*& key : keys) values.push_back(&key);
  expand_sets(plan, values);

  const auto column_of = [&](Node* node, Index depth) -> Expr* {
    for (int i = 0; depth == 0 && i < list_length(written); ++i) {
      if (equal(list_nth(written, i), node)) return pg::copy(keys[i]);
    }
    return nullptr;
  };
  for (TargetEntry* target : pg::each<TargetEntry>(query->targetList)) {
    target->expr = pg::as<Expr>(
        pg::replace_nodes(pg::in_base_columns(query, pg::as(target->expr)), column_of));
  }
}

// They repeat rows whether or not a level above asks for their values.
void Level::plan_sets() {
  pg::Array<Expr**> values;
  for (const TargetEntry* target : pg::each<TargetEntry>(query_->targetList)) {
    if (!expression_returns_set(pg::as(target->expr))) continue;
    outputs_[target->resno] = output(target->resno);
    values.push_back(&outputs_[target->resno]);
  }
  expand_sets(*plan_, values);
}

}  // namespace weir::plan
