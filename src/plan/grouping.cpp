#include "plan/grouping.h"

#include <algorithm>

#include "pg/compat.h"
#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/conditions.h"
#include "plan/source_states.h"
#include "plan/sources.h"
#include "plan/stored_values.h"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_agg.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
}

namespace weir::plan {
namespace {

// Adds the keys that an expression needs, and their indexes to `indexes`. Returns its value.
Expr* add_keys(Plan& plan, Grouping& grouping, Expr* expression, Bitmapset*& indexes) {
  auto add = [&](Expr* field) {
    const pg::KeyType type = key_type(field, "a grouping key");
    Expr* column = add_column(plan, type.value);
    indexes = bms_add_member(indexes, grouping.keys.size());
    grouping.keys.push_back({field, type, pg::referenced_column(column)});
    return column;
  };
  return map_fields(expression, add);
}

// Whether rows are distinct already, because the values include every key of the only grouping set.
bool covers_keys(const Plan& plan, List* values) {
  const Grouping* grouping = result_grouping(plan);
  return grouping != nullptr && grouping->sets.size() == 1 &&
         std::ranges::all_of(grouping->keys, [&](const GroupKey& key) {
           return std::ranges::any_of(pg::each<Expr>(values), [&](const Expr* value) {
             return pg::referenced_column(value) == key.column;
           });
         });
}

// The call, in the grouping just below, whose value is the argument of weir.combine().
AggregateCall& combined_call(const Plan& plan, const Grouping& grouping, const Aggref* combine,
                             const Expr* argument) {
  AggregateCall* call = nullptr;
  for (const Stage& stage : plan.stages) {
    const Grouping* below = stage.as<Grouping>();
    if (below == &grouping) break;
    if (below == nullptr) continue;
    call = std::ranges::find(below->aggregates, pg::referenced_column(argument),
                             &AggregateCall::column);
    if (call == below->aggregates.end()) call = nullptr;
  }
  if (call == nullptr || call->aggref == nullptr || combine->aggdistinct != NIL ||
      combine->aggorder != NIL) {
    refuse("weir.combine() of this",
           "It takes a column that is a bare aggregate of the grouping just below, with no "
           "DISTINCT or ORDER BY.");
  }
  if (!call->distinct.empty() || !pg::can_merge(call->aggref)) {
    refuse(psprintf("weir.combine() of %s(%s)", get_func_name(call->aggref->aggfnoid),
                    call->distinct.empty() ? "" : "DISTINCT"),
           "It has no partial state. Apply it to the events themselves, or keep the inner query as "
           "a continuous view and call weir.combine() when you read that.");
  }
  return *call;
}

}  // namespace

class GroupingPlanner {
 public:
  GroupingPlanner(Plan& plan, Level& level)
      : plan_(plan), level_(level), query_(level.query()), grouping_(*pg::make<Grouping>()) {}

  void run() {
    for (SortGroupClause* clause : pg::each<SortGroupClause>(query_->groupClause))
      add_clause(clause);
    add_sets();
    grouping_.query = query_;
    List* before = NIL;
    List* after = NIL;
    for (Node* condition : pg::each<Node>(conjuncts_of(query_->havingQual))) {
      if (filters_events(query_, condition)) {
        before = lappend(before, level_.translate(pg::in_base_columns(query_, condition)));
      } else {
        after = lappend(after, above(condition));
      }
    }
    add_filters(plan_, before);
    grouping_.has_sorted_input = plan_.has_sorted_input;
    plan_.stages.push_back({&grouping_});
    add_filters(plan_, after);
  }

  Expr* value_of_target(const TargetEntry* target) {
    const Clause* clause = clause_of(target->ressortgroupref);
    return clause != nullptr ? clause->value : above(pg::as(target->expr));
  }

 private:
  struct Clause {
    Index reference = 0;
    Node* written = nullptr;
    Expr* value = nullptr;
    Bitmapset* keys = nullptr;
  };
  struct Known {
    Node* written = nullptr;
    Expr* value = nullptr;
  };

  void add_clause(SortGroupClause* written) {
    Clause clause{
        written->tleSortGroupRef,
        pg::in_base_columns(query_, get_sortgroupclause_expr(written, query_->targetList))};
    Expr* expression = level_.translate(clause.written);
    check_equality(written, expression);
    clause.value = add_keys(plan_, grouping_, expression, clause.keys);
    if (IsA(clause.value, RowExpr) && query_->groupingSets != NIL) {
      refuse("a ROW() in grouping sets", "Group by its fields.");
    }
    clauses_.push_back(clause);
  }

  [[nodiscard]] const Clause* clause_of(Index reference) const {
    const Clause* found = std::ranges::find(clauses_, reference, &Clause::reference);
    return found == clauses_.end() ? nullptr : found;
  }

  void add_sets() {
    if (query_->groupingSets == NIL) {
      grouping_.sets.push_back(bms_add_range(nullptr, 0, grouping_.keys.size() - 1));
      return;
    }
    const List* sets = expand_grouping_sets(query_->groupingSets, query_->groupDistinct, -1);
    for (const List* references : pg::each<List>(sets)) {
      Bitmapset* keys = nullptr;
      for (int i = 0; i < list_length(references); ++i) {
        keys = bms_union(keys, clause_of(list_nth_int(references, i))->keys);
      }
      grouping_.sets.push_back(keys);
    }
  }

  // Translates an expression that is evaluated once for a group.
  Expr* above(Node* expression) {
    return pg::as<Expr>(pg::replace_nodes(
        pg::in_base_columns(query_, expression), [&](Node* node, Index depth) -> Expr* {
          const bool ours =
              (IsA(node, Var) && pg::as<Var>(node)->varlevelsup == depth) ||
              (IsA(node, Aggref) && pg::as<Aggref>(node)->agglevelsup == depth) ||
              (IsA(node, GroupingFunc) && pg::as<GroupingFunc>(node)->agglevelsup == depth);
          if (IsA(node, Var) && pg::as<Var>(node)->varlevelsup > depth) level_.translate(node);
          if (!ours && (depth > 0 || IsA(node, Const))) return nullptr;
          if (depth > 0) {
            node = pg::copy(node);
            IncrementVarSublevelsUp(node, -static_cast<int>(depth), 0);
          }
          for (const Clause& clause : clauses_) {
            if (equal(clause.written, node)) return pg::copy(clause.value);
          }
          return ours ? pg::copy(value_of(node)) : nullptr;
        }));
  }

  Expr* value_of(Node* node) {
    for (const Known& known : known_) {
      if (equal(known.written, node) && !may_be_volatile(node)) return known.value;
    }
    Expr* value = add_column(plan_, pg::value_type_of(pg::as<Expr>(node)));
    const int column = pg::referenced_column(value);
    if (IsA(node, GroupingFunc)) {
      add_function(pg::as<GroupingFunc>(node), column);
    } else if (IsA(node, Aggref)) {
      add_aggregate(pg::as<Aggref>(node), column);
    } else {
      Expr* input = level_.translate(node);
      Expr* argument = pg::make_column_reference(0, storable_type(input, "an ungrouped column"));
      grouping_.aggregates.push_back(
          {.inputs = list_make1(input), .arguments = list_make1(argument), .column = column});
    }
    if (!IsA(node, GroupingFunc)) grouping_.aggregates.back().written = node;
    return known_.push_back({node, value}).value;
  }

  void add_function(const GroupingFunc* call, int column) {
    GroupingFunction function{{}, column};
    for (const Bitmapset* set : grouping_.sets) {
      int32 bits = 0;
      for (int i = 0; i < list_length(call->refs); ++i) {
        bits =
            2 * bits + (bms_is_subset(clause_of(list_nth_int(call->refs, i))->keys, set) ? 0 : 1);
      }
      function.by_set.push_back(bits);
    }
    grouping_.functions.push_back(function);
  }

  Expr* filter_of(const Aggref* aggref) {
    return aggref->aggfilter == nullptr ? nullptr : is_true(level_.translate(aggref->aggfilter));
  }

  void add_combine(const Aggref* aggref, int column) {
    Expr* argument = level_.translate(pg::each<TargetEntry>(aggref->args)[0]->expr);
    std::optional<AggregateCall> call = combine_source_states(plan_, grouping_, aggref, argument);
    if (!call) {
      AggregateCall& below = combined_call(plan_, grouping_, aggref, argument);
      if (below.state_column < 0) below.state_column = new_column(plan_, BYTEAOID);
      call = AggregateCall{below.aggref, below.method};
      merge_states(plan_, *call, below.state_column);
    }
    call->filter = filter_of(aggref);
    call->column = column;
    grouping_.aggregates.push_back(*call);
  }

  void add_aggregate(Aggref* aggref, int column) {
    if (pg::is_combine(aggref)) return add_combine(aggref, column);
    pg::check_aggregate_arguments(aggref);
    AggregateCall call{aggref, pg::choose_aggregate_method(aggref), filter_of(aggref)};
    call.column = column;
    if (can_use_counts(aggref)) call.method = pg::AggregateMethod::kCounts;
    for (Node* argument : pg::each<Node>(aggref->aggdirectargs)) {
      const int aggregates = grouping_.aggregates.size();
      call.direct_arguments = lappend(call.direct_arguments, above(argument));
      if (grouping_.aggregates.size() != aggregates) {
        refuse("an ungrouped column as a direct argument", "Add the column to GROUP BY.");
      }
    }
    const bool distinct = aggref->aggdistinct != NIL;
    auto add_input = [&](Expr* input) {
      // An untyped literal cannot be stored, and need not be.
      if (!distinct && IsA(input, Const) && exprType(pg::as(input)) == UNKNOWNOID) return input;
      if (distinct) call.distinct.push_back(key_type(input, "a DISTINCT argument"));
      call.inputs = lappend(call.inputs, input);
      return pg::make_column_reference(list_length(call.inputs) - 1,
                                       call.method == pg::AggregateMethod::kReplay
                                           ? storable_input(call, input)
                                           : pg::value_type_of(input));
    };
    for (SortGroupClause* clause : pg::each<SortGroupClause>(aggref->aggdistinct)) {
      check_equality(clause, pg::as<Expr>(get_sortgroupclause_expr(clause, aggref->args)));
    }
    for (const TargetEntry* argument : pg::each<TargetEntry>(aggref->args)) {
      call.arguments =
          lappend(call.arguments, map_fields(level_.translate(argument->expr), add_input));
    }
    grouping_.aggregates.push_back(call);
  }

  Plan& plan_;
  Level& level_;
  Query* query_;
  Grouping& grouping_;
  pg::Array<Clause> clauses_;
  pg::Array<Known> known_;
};

bool filters_events(const Query* query, Node* condition) {
  return query->groupClause != NIL && query->groupingSets == NIL &&
         !checkExprHasSubLink(condition) && !contain_aggs_of_level(condition, 0) &&
         !may_be_volatile(condition);
}

bool is_grouped(const Query* query) {
  return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
         query->havingQual != nullptr;
}

GroupingPlanner* plan_grouping(Plan& plan, Level& level) {
  GroupingPlanner* planner = pg::make(GroupingPlanner(plan, level));
  planner->run();
  return planner;
}

Expr* grouped_target(GroupingPlanner& planner, const TargetEntry* target) {
  return planner.value_of_target(target);
}

List* plan_distinct(Plan& plan, const List* clauses, List* values) {
  if (covers_keys(plan, values)) return values;
  auto* grouping = pg::make<Grouping>();
  Bitmapset* all = nullptr;
  List* keys = NIL;
  for (Expr* value : pg::each<Expr>(values)) {
    check_equality(pg::as<SortGroupClause>(list_nth(clauses, list_length(keys))), value);
    keys = lappend(keys, add_keys(plan, *grouping, value, all));
  }
  grouping->sets.push_back(all);
  plan.stages.push_back({grouping});
  return keys;
}

}  // namespace weir::plan
