#include "plan/subqueries.h"

#include <algorithm>
#include <utility>

#include "pg/compat.h"
#include "plan/conditions.h"
#include "plan/domain.h"
#include "plan/grouping.h"
#include "plan/partitioning.h"
#include "plan/query_parts.h"
#include "plan/set_operations.h"
#include "plan/sources.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
}

namespace weir::plan {
namespace {

using Kind = Join::Kind;

bool is_quantified(const SubLink* link) {
  return link->subLinkType == EXISTS_SUBLINK || link->subLinkType == ANY_SUBLINK ||
         link->subLinkType == ALL_SUBLINK;
}

// The subquery, without what cannot bear on the link's value.
Query* essence_of(const SubLink* link) {
  Query* query = normalized(pg::as<Query>(link->subselect));
  const bool only_exists = link->subLinkType == EXISTS_SUBLINK;
  if (only_exists && plain_limit(query) > 0) query->limitCount = nullptr;
  if (has_limit(query) || link->subLinkType == ARRAY_SUBLINK) return query;
  if (only_exists || (is_quantified(link) && !query->hasDistinctOn)) {
    query->distinctClause = NIL;
    query->hasDistinctOn = false;
  }
  if (!query->hasDistinctOn) query->sortClause = NIL;
  if (only_exists && !is_grouped(query) && !query->hasTargetSRFs &&
      query->setOperations == nullptr) {
    query->targetList = query->windowClause = NIL;
    query->hasWindowFuncs = false;
  }
  return query;
}

bool has_one_row_at_most(const Query* query) {
  return is_total(query) || plain_limit(query).value_or(2) <= 1;
}

bool always_has_row(const Query* query) {
  return is_total(query) && query->havingQual == nullptr && !is_correlated(query);
}

bool compares(const Node* condition, const SubLink* link) {
  return IsA(condition, OpExpr) &&
         std::ranges::count(pg::each<Node>(pg::as<OpExpr>(condition)->args), pg::as(link),
                            strip_implicit_coercions) > 0;
}

List* where_there_is_row(const Decorrelated& subquery) {
  if (subquery.having == nullptr) return subquery.values;
  List* values = NIL;
  for (Expr* value : pg::each<Expr>(subquery.values))
    values = lappend(values, choice(subquery.having, value, null_like(value)));
  return values;
}

}  // namespace

// Whether the test is true for any row; x op ALL is the negation of one.
struct SubqueryPlanner::Quantified {
  Query* subquery = nullptr;
  Expr* test = nullptr;  // none for EXISTS
  bool is_negated = false;
  Summary summary;  // if one row can answer it

  [[nodiscard]] bool is_by_rows() const { return summary.query == nullptr && !is_total(subquery); }

  // The rows that make it null if none makes it true.
  [[nodiscard]] std::span<const Match> unknowns() const {
    static constexpr std::array kByKeys{Match::kNullInside, Match::kNullOutside};
    static constexpr std::array kByTest{Match::kNotFalse};
    if (test == nullptr) return {};
    if (contain_volatile_functions(pg::as(list_make2(subquery, test)))) {
      refuse("a volatile function in NOT IN, or in IN, ANY or ALL whose value may be null,",
             "It would be called more than once. Use EXISTS or NOT EXISTS.");
    }
    const auto is_key = [](Node* term) { return key_type_of(term).has_value(); };
    if (std::ranges::all_of(pg::each<Node>(conjuncts_of(pg::as(test))), is_key)) return kByKeys;
    return kByTest;
  }
};

SubqueryPlanner::SubqueryPlanner(Level& level)
    : level_(level), follows_views_(nature_of(level.plan_->stages) != Nature::kBare) {}

bool SubqueryPlanner::is_joined(const Node* node) const {
  if (!IsA(node, SubLink)) return false;
  const Node* subquery = pg::as<SubLink>(node)->subselect;
  return (follows_views_ ? inputs_in : streams_in)(subquery) != NIL &&
         bms_is_subset(relations_used_by(node), level_.joined_);
}

Decorrelated SubqueryPlanner::decorrelated(const Query* subquery) const {
  return decorrelate(subquery, list_length(level_.query_->rtable) + 1,
                     {level_.written_, level_.joined_});
}

Join* SubqueryPlanner::join(const Decorrelated& subquery, Kind kind, List* conditions) {
  level_.add_entry(subquery_entry(subquery.query));
  const bool is_sorted = std::exchange(level_.plan_->has_sorted_input, false);
  Join* join = level_.join_branch(reference_to_entry(subquery.index), kind, false,
                                  list_concat_copy(subquery.conditions, conditions));
  level_.plan_->has_sorted_input = is_sorted;
  return join;
}

// A new row first meets an aggregate as it was before the step, which may be a count of 0. That
// pair must not get to an expression that it could make fail.
void SubqueryPlanner::join_values(const Decorrelated& subquery, Kind kind) {
  join(subquery, kind, NIL);
  level_.plan_->stages.push_back({pg::make<Repeat>()});
}

void SubqueryPlanner::filter(const List* conditions) {
  const auto has_join = [&](Node* condition) {
    return pg::any_node(condition,
                        [&](Node* node, Index depth) { return depth == 0 && is_joined(node); });
  };
  List* rest = NIL;
  List* plain = NIL;
  for (Node* condition : pg::each<Node>(conditions)) {
    List*& list = has_join(condition) ? rest : plain;
    list = lappend(list, condition);
  }
  add_filters(*level_.plan_, pg::as<List>(level_.translate(plain)));
  for (Node* condition : pg::each<Node>(rest)) {
    if (!filter_by_rows(condition) && !filter_by_value(condition))
      add_filters(*level_.plan_, conjuncts_of(pg::as(level_.translate(replace(condition)))));
  }
}

bool SubqueryPlanner::filter_by_rows(Node* condition) {
  bool is_anti = false;
  for (; is_notclause(condition); is_anti = !is_anti)
    condition = pg::as(get_notclausearg(condition));
  if (!is_joined(condition) || !is_quantified(pg::as<SubLink>(condition))) return false;
  const Quantified question = quantify(pg::as<SubLink>(condition));
  if (!question.is_by_rows()) return false;
  if (is_anti == question.is_negated) {
    join_matches(question, Match::kTrue, Kind::kSemi);
    return true;
  }
  const std::span<const Match> unknowns = question.unknowns();
  if (unknowns.size() != 1) join_matches(question, Match::kTrue, Kind::kAnti);
  for (const Match match : unknowns) join_matches(question, match, Kind::kAnti);
  return true;
}

// A comparison with a scalar subquery can be the condition of an inner join, and so perhaps a key.
bool SubqueryPlanner::filter_by_value(Node* condition) {
  List* links = NIL;
  pg::any_node(condition, [&](Node* node, Index depth) {
    if (depth == 0 && IsA(node, SubLink)) links = lappend(links, node);
    return false;
  });
  const SubLink* link = pg::each<SubLink>(links)[0];
  if (list_length(links) != 1 || link->subLinkType != EXPR_SUBLINK || !compares(condition, link))
    return false;
  const Query* query = essence_of(link);
  if (!has_one_row_at_most(query)) return false;
  const Decorrelated subquery = decorrelated(query);
  Node* test = pg::replace_nodes(condition, [&](Node* node, Index) {
    return node == pg::as(link) ? pg::each<Node>(where_there_is_row(subquery))[0] : nullptr;
  });
  if (may_vary(test) || !bms_is_member(subquery.index, find_nonnullable_rels(test))) return false;
  join(subquery, Kind::kInner, list_make1(test));
  return true;
}

Node* SubqueryPlanner::replace(const void* tree) {
  check_stack_depth();
  return pg::replace_nodes(pg::as(tree), [&](Node* node, Index depth) -> Expr* {
    if (depth > 0 || !is_joined(node)) return nullptr;
    for (const Known& known : known_) {
      if (equal(known.link, node)) return pg::copy(known.value);
    }
    // What has been moved out of the subquery may have others.
    auto* value = pg::as<Expr>(replace(value_of(pg::as<SubLink>(node))));
    return pg::copy(known_.push_back({pg::as<SubLink>(node), value}).value);
  });
}

Expr* SubqueryPlanner::value_of(const SubLink* link) {
  if (is_quantified(link)) {
    const Quantified question = quantify(link);
    Expr* value = quantified_value(question);
    return question.is_negated ? negation(value) : value;
  }
  Query* query = essence_of(link);
  const List* values = link->subLinkType == ARRAY_SUBLINK ? join_summary(as_array(query))
                       : has_one_row_at_most(query)       ? join_single_row(query)
                                                          : join_summary(only_row(query));
  return link->testexpr != nullptr ? with_columns(link->testexpr, values)
                                   : pg::each<Expr>(values)[0];
}

List* SubqueryPlanner::join_single_row(const Query* subquery) {
  const Decorrelated single = decorrelated(subquery);
  join_values(single, always_has_row(subquery) ? Kind::kInner : Kind::kLeft);
  return where_there_is_row(single);
}

List* SubqueryPlanner::join_summary(const Summary& summary) {
  return pg::as<List>(with_columns(summary.values, join_single_row(summary.query)));
}

SubqueryPlanner::Quantified SubqueryPlanner::quantify(const SubLink* link) {
  Quantified question{essence_of(link), nullptr, link->subLinkType == ALL_SUBLINK, {}};
  if (link->testexpr == nullptr) return question;
  Node* test = replace(link->testexpr);
  question.test = pg::as<Expr>(question.is_negated ? negate_clause(test) : test);
  if (is_total(question.subquery)) return question;
  const Summary summary = by_extreme(pg::copy(question.subquery), question.test);
  if (summary.query != nullptr && pull_up(summary.query, 1)) question.summary = summary;
  return question;
}

Expr* SubqueryPlanner::quantified_value(const Quantified& question) {
  if (question.summary.query != nullptr) return pg::each<Expr>(join_summary(question.summary))[0];
  if (!question.is_by_rows()) {
    const Decorrelated total = decorrelated(question.subquery);
    Expr* has_row = !total.is_total           ? total.marker()
                    : total.having == nullptr ? truth(true)
                                              : total.having;
    join_values(total, Kind::kLeft);
    return choice(
        has_row, question.test == nullptr ? truth(true) : with_columns(question.test, total.values),
        truth(false));
  }
  Expr* found = join_matches(question, Match::kTrue, Kind::kMark);
  List* marks = NIL;
  for (const Match match : question.unknowns())
    marks = lappend(marks, join_matches(question, match, Kind::kMark));
  if (marks == NIL) return found;
  return any_of(list_make2(found, make_andclause(list_make2(any_of(marks), null_like(found)))));
}

// Returns the mark, if there is one.
Expr* SubqueryPlanner::join_matches(const Quantified& question, Match match, Kind kind) {
  const Decorrelated rows = decorrelated(question.subquery);
  Expr* test = with_columns(question.test, rows.values);
  List* conditions = conjuncts_of(pg::as(test));
  if (match != Match::kTrue) {
    List* nulls = NIL;
    for (Node* term : pg::each<Node>(match == Match::kNotFalse ? NIL : conditions)) {
      Node* side = match == Match::kNullInside ? get_rightop(term) : get_leftop(term);
      nulls = lappend(nulls, test_null(pg::as<Expr>(side)));
    }
    const bool needs_test = list_length(nulls) != 1;
    conditions = needs_test ? list_make1(test_truth(test, IS_NOT_FALSE)) : NIL;
    if (match == Match::kNullInside) conditions = lappend(conditions, any_of(nulls));
    if (match == Match::kNullOutside)
      conditions = lappend(conditions, equality(any_of(nulls), rows.marker()));
  }
  const Join* made = join(rows, kind, conditions);
  if (kind != Kind::kMark) return nullptr;
  level_.set_values(rows.index, list_make1(reference_to(*level_.plan_, made->mark)), nullptr);
  return pg::as<Expr>(makeVar(rows.index, 1, BOOLOID, -1, InvalidOid, 0));
}

void SubqueryPlanner::join_lateral(int index, bool is_outer, List* conditions) {
  follows_views_ = true;
  const RangeTblEntry* entry = level_.entry(index);
  Decorrelated rows = decorrelated(entry->subquery);
  auto* on = pg::as<List>(with_values(conditions, entry, index, rows.values));
  Expr* has_row = nullptr;
  if (rows.is_total) {
    join_values(rows, Kind::kLeft);
    if (rows.having != nullptr) on = lcons(rows.having, on);
    if (is_outer && on != NIL) has_row = make_ands_explicit(on);
  } else {
    if (is_outer) has_row = rows.marker();
    const bool is_later = !is_outer && inputs_in(on) != NIL;
    join(rows, is_outer ? Kind::kLeft : Kind::kInner, is_later ? NIL : std::exchange(on, NIL));
  }
  if (!is_outer) filter(on);

  rows.having = has_row = pg::as<Expr>(replace(has_row));
  auto* values = pg::as<List>(level_.translate(replace(where_there_is_row(rows))));
  for (Expr*& value : pg::each<Expr>(values)) {
    if (may_be_volatile(pg::as(value)))
      value = reference_to(*level_.plan_, compute(*level_.plan_, value));
  }
  level_.set_values(index, values, level_.translate(has_row));
}

}  // namespace weir::plan
