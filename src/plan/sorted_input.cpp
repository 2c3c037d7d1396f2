#include "plan/sorted_input.h"

#include <algorithm>

#include "pg/nodes.h"
#include "plan/branches.h"
#include "plan/correlation.h"
#include "plan/grouping.h"
#include "plan/partitioning.h"
#include "plan/sources.h"

extern "C" {
#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
}

namespace weir::plan {
namespace {

// Of the server's aggregates, those that do are array_agg(), xmlagg() and their like.
bool may_follow_order(const Aggref* aggref) {
  if (aggref->aggorder != NIL || aggref->aggdistinct != NIL) return false;  // it sorts for itself
  return aggref->aggfnoid >= FirstGenbkiObjectId ||
         strstr(get_func_name(aggref->aggfnoid), "agg") != nullptr;
}

void refuse_order() {
  refuse("ORDER BY in a subquery or view over a stream",
         "Move it into the aggregate that needs it, as in array_agg(x ORDER BY y), or to the "
         "outermost query.");
}

List* calls_that_follow_order(const Query* query) {
  List* calls = NIL;
  pg::any_node(list_make2(query->targetList, query->havingQual), [&](Node* node, Index depth) {
    auto* call = pg::as<Aggref>(node);
    if (IsA(node, Aggref) && call->agglevelsup == depth && may_follow_order(call))
      calls = lappend(calls, call);
    return false;
  });
  return calls;
}

// The index of the query's one FROM item, if that is a sorted subquery; or 0.
int sorted_item(const Query* query) {
  const std::span<Node*> items = pg::each<Node>(query->jointree->fromlist);
  if (items.size() != 1 || !IsA(items[0], RangeTblRef)) return 0;
  const int index = pg::as<RangeTblRef>(items[0])->rtindex;
  const RangeTblEntry* entry = rt_fetch(index, query->rtable);
  return entry->rtekind == RTE_SUBQUERY && entry->subquery->sortClause != NIL ? index : 0;
}

// Makes columns of the sort keys that the item does not show. Its whole rows stay as they were.
void show_sort_keys(Query* query, int index) {
  RangeTblEntry* entry = rt_fetch(index, query->rtable);
  List* shown = NIL;
  for (TargetEntry* target : pg::each<TargetEntry>(entry->subquery->targetList)) {
    if (!target->resjunk) shown = lappend(shown, makeVarFromTargetEntry(index, target));
  }
  if (list_length(shown) == list_length(entry->subquery->targetList)) return;
  *query = *pg::as<Query>(with_values(query, entry, index, shown));
  entry = rt_fetch(index, query->rtable);
  entry->eref = pg::copy(entry->eref);
  for (TargetEntry* target : pg::each<TargetEntry>(entry->subquery->targetList)) {
    if (!target->resjunk) continue;
    target->resjunk = false;
    target->resname = pstrdup("value");
    entry->eref->colnames = lappend(entry->eref->colnames, makeString(target->resname));
  }
}

void add_order(Aggref* call, const Query* sorted, int index) {
  for (SortGroupClause* clause : pg::each<SortGroupClause>(pg::copy(sorted->sortClause))) {
    Var* key = makeVarFromTargetEntry(index, get_sortgroupclause_tle(clause, sorted->targetList));
    key->varlevelsup = call->agglevelsup;
    TargetEntry* argument = makeTargetEntry(
        pg::as<Expr>(key), static_cast<AttrNumber>(list_length(call->args) + 1), nullptr, true);
    call->args = lappend(call->args, argument);
    clause->tleSortGroupRef = assignSortGroupRef(argument, call->args);
    call->aggorder = lappend(call->aggorder, clause);
  }
}

// Beside a stream, an item without one is looked up, and its rows stay in their order.
bool has_sorted_correlated_item(Query* query) {
  check_stack_depth();
  return std::ranges::any_of(pg::each<RangeTblEntry>(query->rtable), [&](RangeTblEntry* entry) {
    Query* item = entry->subquery;
    if (entry->rtekind != RTE_SUBQUERY || !is_correlated(item)) return false;
    if (streams_in(query) != NIL ? streams_in(item) == NIL : !has_input(query)) return false;
    return item->sortClause != NIL ? plain_limit(item) != 1 : has_sorted_correlated_item(item);
  });
}

bool takes_rows_as_they_come(const Query* query) {
  if (is_grouped(query)) return false;
  return (query->sortClause == NIL && (has_limit(query) || query->hasDistinctOn)) ||
         std::ranges::count(pg::each<WindowClause>(query->windowClause), NIL,
                            &WindowClause::orderClause) > 0;
}

}  // namespace

void keep_subquery_order(Query* query) {
  if (takes_rows_as_they_come(query) && has_sorted_correlated_item(query)) {
    refuse("LIMIT, DISTINCT ON or OVER with no order of its own, above a subquery that has one,",
           "Repeat the ORDER BY here.");
  }
  if (!query->hasAggs || calls_that_follow_order(query) == NIL) return;
  const int index = sorted_item(query);
  if (index == 0) {
    if (has_sorted_correlated_item(query)) refuse_order();
    return;
  }
  if (!has_input(rt_fetch(index, query->rtable)->subquery)) return;
  show_sort_keys(query, index);
  for (Aggref* call : pg::each<Aggref>(calls_that_follow_order(query))) {
    if (call->args != NIL && !pg::is_combine(call))
      add_order(call, rt_fetch(index, query->rtable)->subquery, index);
  }
}

void check_order_is_unused(const pg::Array<Stage>& stages) {
  for (const Stage& stage : stages) {
    for (const Side* side : sides_of(stage)) check_order_is_unused(side->stages);
    const Grouping* grouping = stage.as<Grouping>();
    if (grouping == nullptr || !grouping->has_sorted_input) continue;
    for (const AggregateCall& call : grouping->aggregates) {
      if (call.aggref != nullptr && may_follow_order(call.aggref)) refuse_order();
    }
  }
}

}  // namespace weir::plan
