// The first pass of top_n.h: a level's ranking functions, DISTINCT ON and LIMIT.

#include <algorithm>

#include "pg/compat.h"
#include "pg/expression_compiler.h"
#include "plan/grouping.h"
#include "plan/level.h"
#include "plan/over.h"
#include "plan/sources.h"
#include "plan/stored_values.h"
#include "plan/top_n.h"
#include "plan/window.h"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::plan {
namespace {

using engine::RankRange;

std::optional<engine::Ranking> ranking_of(const Node* node) {
  if (!IsA(node, WindowFunc)) return {};
  switch (pg::as<WindowFunc>(node)->winfnoid) {
    case F_ROW_NUMBER:
      return engine::kRowNumber;
    case F_RANK_:
      return engine::kRank;
    case F_DENSE_RANK_:
      return engine::kDenseRank;
    default:
      return {};
  }
}

// Whether the rows of a branch stay, and come with the stream's time, as OVER needs them to.
bool suits_over(const pg::Array<Stage>& stages) {
  check_stack_depth();
  using Kind = WindowCall::Kind;
  return std::ranges::all_of(stages, [](const Stage& stage) {
    if (const Window* window = stage.as<Window>()) {
      const Kind kind = window->call.kind;
      return kind != Kind::kSliding && kind != Kind::kLastRows && kind != Kind::kTilt &&
             kind != Kind::kSession;
    }
    const Join* join = stage.as<Join>();
    if (join != nullptr && join->is_one_sided) return suits_over(join->sides[0]->stages);
    if (sides_of(stage).empty()) return keeps_events(stage);
    return (join == nullptr || join->expires()) &&
           std::ranges::all_of(sides_of(stage), suits_over, &Side::stages);
  });
}

// Nothing if it is absent or null.
std::optional<int64> count_of(Node* expression, const char* clause, int sqlstate) {
  if (expression == nullptr) return {};
  if (!is_constant(pg::as<Expr>(expression))) {
    refuse(psprintf("%s with a count that is not a constant", clause),
           "It decides what has to be stored. Write a literal.");
  }
  const auto* count = castNode(Const, eval_const_expressions(nullptr, expression));
  if (count->constisnull) return {};
  if (DatumGetInt64(count->constvalue) < 0)
    ereport(ERROR, errcode(sqlstate), errmsg("%s must not be negative", clause));
  return DatumGetInt64(count->constvalue);
}

int64 add_counts(int64 left, int64 right) {
  return left + std::min(right, RankRange::kEndless - left);
}

Expr* pass_field(Plan& plan, TopN& top, Expr* expression) {
  if (IsA(expression, Const)) return expression;
  for (const TopN::Value& known : top.values) {
    if (equal(known.expression, expression) && !may_vary(pg::as(expression)))
      return reference_to(plan, known.column);
  }
  Expr* column = pg::referenced_column(expression) >= 0
                     ? expression
                     : add_column(plan, pg::value_type_of(expression));
  top.values.push_back({expression, pg::referenced_column(column)});
  return pg::copy(column);
}

bool reads_number(const Expr* expression, std::span<TopN*> stages) {
  return std::ranges::any_of(stages, [&](const TopN* top) {
    const auto [row_number, rank, dense_rank] = top->numbers;
    return bms_overlap(columns_in(expression), columns({row_number, rank, dense_rank}));
  });
}

}  // namespace

Expr* pass_through(Plan& plan, std::span<TopN*> stages, Expr* expression) {
  for (; !stages.empty(); stages = stages.subspan(1)) {
    auto pass = [&](Expr* field) {
      if (can_store(pg::value_type_of(field)) && !reads_number(field, stages) &&
          !expression_returns_set(pg::as(field)))
        return pass_field(plan, *stages[0], field);
      const Bitmapset* read = columns_in(field);
      for (int column = -1; (column = bms_next_member(read, column)) >= 0;)
        pass_field(plan, *stages[0], reference_to(plan, column));
      return field;
    };
    expression = map_fields(expression, pass);
  }
  return expression;
}

bool sorts_before_sets(const Query* query) {
  return query->hasTargetSRFs && query->sortClause != NIL &&
         std::ranges::none_of(
             pg::each<TargetEntry>(query->targetList), [](const TargetEntry* each) {
               return each->ressortgroupref != 0 && expression_returns_set(pg::as(each->expr));
             });
}

bool Level::is_over_by_time(const WindowClause* window) {
  if (!suits_over(plan_->stages) || list_length(window->orderClause) > 1) return false;
  if (window->orderClause == NIL) return true;
  SortGroupClause* order = pg::each<SortGroupClause>(window->orderClause)[0];
  Node* time = get_sortgroupclause_expr(order, query_->targetList);
  if (order->sortop != lookup_type_cache(getBaseType(exprType(time)), TYPECACHE_LT_OPR)->lt_opr)
    return false;
  const int column = pg::referenced_column(translate(pg::in_base_columns(query_, time)));
  return column >= 0 && follows_clock(head_, column);
}

void Level::plan_window_functions() {
  struct Ranked {
    const WindowClause* window;
    TopN* top;
  };
  pg::Array<Ranked> ranked;
  const auto value_of = [&](Node* node, Index depth) -> Expr* {
    const std::optional<engine::Ranking> ranking = ranking_of(node);
    if (depth > 0 || !ranking) return nullptr;
    const WindowClause* window =
        *std::ranges::find(pg::each<WindowClause>(query_->windowClause),
                           pg::as<WindowFunc>(node)->winref, &WindowClause::winref);
    if (is_over_by_time(window)) return nullptr;
    Ranked* found = std::ranges::find_if(ranked, [&](const Ranked& each) {
      return equal(each.window->partitionClause, window->partitionClause) &&
             equal(each.window->orderClause, window->orderClause);
    });
    if (found == ranked.end()) found = &ranked.push_back({window, pg::make<TopN>()});
    int& column = found->top->numbers[*ranking];
    if (column < 0) column = new_column(*plan_, INT8OID);
    return reference_to(*plan_, column);
  };
  for (TargetEntry* target : pg::each<TargetEntry>(query_->targetList))
    target->expr = pg::replace_nodes(target->expr, value_of);

  if (contain_window_function(pg::as(query_->targetList))) {
    if (grouping_ != nullptr) {
      refuse("OVER above an aggregate",
             "Leave it out here, and apply it when you read the view. "
             "Only row_number(), rank() and dense_rank() work here.");
    }
    add_window_functions(*plan_, *this);
  }
  for (const auto& [window, top] : ranked)
    add_top_n(*top, window->partitionClause, window->orderClause, "OVER");
}

void Level::plan_distinct_on() {
  TopN& top = *pg::make<TopN>();
  top.ranges[engine::kRowNumber].last = 1;
  add_top_n(top, query_->distinctClause, query_->sortClause, "DISTINCT ON");
}

void Level::plan_limit() {
  const std::optional<int64> limit =
      count_of(query_->limitCount, "LIMIT", ERRCODE_INVALID_ROW_COUNT_IN_LIMIT_CLAUSE);
  const int64 offset =
      count_of(query_->limitOffset, "OFFSET", ERRCODE_INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE)
          .value_or(0);
  if (!limit && offset == 0) return;
  TopN& top = *pg::make<TopN>();
  top.ranges[engine::kRowNumber].first = add_counts(offset, 1);
  if (limit == 0) {
    top.ranges[engine::kRowNumber].last = 0;
  } else if (limit) {
    const bool with_ties = query_->limitOption == LIMIT_OPTION_WITH_TIES;
    top.ranges[with_ties ? engine::kRank : engine::kRowNumber].last = add_counts(offset, *limit);
  }
  add_top_n(top, NIL, query_->sortClause, "LIMIT or OFFSET");
}

void Level::add_top_n(TopN& top, List* partition, const List* order, const char* construct) {
  tops_.push_back(&top);
  const auto value_of = [&](SortGroupClause* clause) {
    return output(get_sortgroupclause_tle(clause, query_->targetList)->resno);
  };
  auto add_key = [&](Expr* field) {
    if (IsA(field, Const)) return field;
    storable_type(field, psprintf("a key of %s", construct));
    top.partition.push_back(pg::referenced_column(field));
    return field;
  };
  for (SortGroupClause* clause : pg::each<SortGroupClause>(partition)) {
    Expr* key = value_of(clause);
    check_equality(clause, key);
    map_fields(key, add_key);
  }
  for (SortGroupClause* clause : pg::each<SortGroupClause>(order)) {
    if (get_sortgroupref_clause_noerr(clause->tleSortGroupRef, partition) != nullptr) continue;
    Expr* key = value_of(clause);
    if (IsA(key, Const)) continue;
    if (IsA(key, RowExpr)) refuse("ORDER BY a ROW()", "Order by its fields.");
    storable_type(key, "a sort key");
    top.order.push_back({pg::referenced_column(key), clause->sortop, clause->nulls_first});
  }
  if (top.order.empty() && reads_sorted_rows()) {
    refuse(
        psprintf("%s with no order of its own, above a subquery or view that has one,", construct),
        "Repeat the ORDER BY here.");
  }
  plan_->stages.push_back({&top});
}

bool Level::reads_sorted_rows() const {
  if (grouping_ != nullptr) return false;
  for (int index = 1; index <= list_length(query_->rtable); ++index) {
    const Level* below = sources_[index].subquery;
    if (below != nullptr && (below->query_->sortClause != NIL || below->reads_sorted_rows()))
      return true;
  }
  return false;
}

}  // namespace weir::plan
