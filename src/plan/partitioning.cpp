#include "plan/partitioning.h"

#include <algorithm>
#include <utility>

#include "plan/grouping.h"
#include "plan/pattern_call.h"
#include "plan/preference_call.h"
#include "plan/query_parts.h"
#include "plan/sources.h"
#include "plan/window_call.h"

extern "C" {
#include "access/stratnum.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "utils/fmgroids.h"
}

namespace weir::plan {
namespace {

void put_first(Query* query, List*& clauses, TargetEntry* key) {
  if (!targetIsInSortList(key, InvalidOid, clauses))
    clauses = lcons(clause_for(query, key), clauses);
}

std::optional<int64> take_count(Node*& clause) {
  Node* count = std::exchange(clause, nullptr);
  if (count == nullptr) return std::nullopt;
  if (!is_constant(pg::as<Expr>(count)) || constant_count(count).value_or(0) < 0) {
    refuse("a LIMIT or OFFSET that is negative or not a constant, in a correlated subquery,",
           "Write it as a literal.");
  }
  return constant_count(count);
}

// The rows of a query, each with its place in its partition.
Query* numbered(Query* query, const List* keys, Oid function) {
  Query* result = select_over(query);
  const std::span<TargetEntry*> targets = pg::each<TargetEntry>(result->targetList);
  auto* window = makeNode(WindowClause);
  for (const TargetEntry* key : pg::each<TargetEntry>(keys))
    put_first(result, window->partitionClause, targets[key->resno - 1]);
  for (SortGroupClause* written : pg::each<SortGroupClause>(query->sortClause)) {
    TargetEntry* term = targets[get_sortgroupclause_tle(written, query->targetList)->resno - 1];
    if (targetIsInSortList(term, InvalidOid, window->partitionClause)) continue;
    SortGroupClause* clause = pg::copy(written);
    clause->tleSortGroupRef = assignSortGroupRef(term, result->targetList);
    window->orderClause = lappend(window->orderClause, clause);
  }
  if (!query->hasDistinctOn) query->sortClause = NIL;
  add_row_number(result, window, function);
  return result;
}

Query* limited_by_partition(Query* query, const List* keys) {
  const bool has_ties =
      std::exchange(query->limitOption, LIMIT_OPTION_COUNT) == LIMIT_OPTION_WITH_TIES;
  const std::optional<int64> count = take_count(query->limitCount);
  const int64 offset = take_count(query->limitOffset).value_or(0);
  if (!count && offset == 0) return query;
  if (has_ties && offset > 0) {
    refuse("WITH TIES after an OFFSET, in a correlated subquery,", "Leave out one of the two.");
  }
  Query* result = select_over(numbered(query, keys, has_ties ? F_RANK_ : F_ROW_NUMBER));
  Expr* place = pg::each<TargetEntry>(result->targetList).back()->expr;
  if (count) {
    const int64 last = offset + std::min(*count, PG_INT64_MAX - offset);
    add_condition(result, compare_bigint(place, BTLessEqualStrategyNumber, last));
  }
  if (offset > 0) add_condition(result, compare_bigint(place, BTGreaterStrategyNumber, offset));
  return result;
}

}  // namespace

bool has_limit(const Query* query) {
  return query->limitCount != nullptr || query->limitOffset != nullptr;
}

std::optional<int64> constant_count(Node* count) {
  if (count == nullptr || !is_constant(pg::as<Expr>(count))) return std::nullopt;
  const auto* value = pg::as<Const>(eval_const_expressions(nullptr, count));
  if (!IsA(value, Const) || value->constisnull) return std::nullopt;
  return DatumGetInt64(value->constvalue);
}

bool mixes_rows(const Query* query) {
  return is_grouped(query) || query->distinctClause != NIL || query->hasWindowFuncs ||
         has_limit(query) || preference_in(query) != nullptr;
}

bool has_window(const Query* query) {
  return is_pattern(query) ||
         std::ranges::any_of(pg::each<RangeTblEntry>(query->rtable), [](RangeTblEntry* entry) {
           return window_call_in(entry).has_value();
         });
}

Query* partitioned_by(Query* query, const List* keys) {
  if (keys == NIL) return query;
  for (TargetEntry* key : pg::each<TargetEntry>(keys)) {
    if (FuncExpr* preference = preference_in(query))
      preference->args = lappend(preference->args, pg::copy(key->expr));
    if (is_grouped(query)) put_first(query, query->groupClause, key);
    if (query->distinctClause != NIL) put_first(query, query->distinctClause, key);
    if (query->hasDistinctOn && query->sortClause != NIL) put_first(query, query->sortClause, key);
    for (WindowClause* window : pg::each<WindowClause>(query->windowClause))
      put_first(query, window->partitionClause, key);
  }
  return has_limit(query) ? limited_by_partition(query, keys) : query;
}

}  // namespace weir::plan
