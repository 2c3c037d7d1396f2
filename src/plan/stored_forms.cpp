// Under one FROM and WHERE, plans differ in what the aggregates ask of it. A FROM item makes its
// columns as they are asked for, and a stage stores columns in the order of their numbers. So two
// plans agree if they ask for the same in the same order, and each stage then keeps the same.

#include "plan/stored_forms.h"

#include <algorithm>

#include "pg/compat.h"
#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/columns.h"
#include "plan/history.h"
#include "plan/meaning.h"
#include "plan/time_stages.h"

namespace weir::plan {
namespace {

// The columns of its FROM that a grouping's aggregates and keys use, by first mention.
List* demands_of(const Grouping& grouping) {
  Query* query = grouping.query;
  List* parts = get_sortgrouplist_exprs(query->groupClause, query->targetList);
  for (const AggregateCall& call : grouping.aggregates) {
    if (call.written != nullptr && IsA(call.written, Aggref))
      parts = lappend(parts, pg::as<Aggref>(call.written)->aggfilter);
    parts = lappend(parts, call.written);
  }
  List* demands = NIL;
  pg::any_node(pg::in_base_columns(query, pg::as(parts)), [&](Node* node, Index depth) {
    if (depth == 0 && (IsA(node, Var) || IsA(node, SubLink)))
      demands = list_append_unique(demands, meaning_of(node, query));
    return false;
  });
  return demands;
}

class Forms {
 public:
  explicit Forms(const Plan& plan) : plan_(plan) {
    for (const Stage& stage : plan.stages)
      made_ = bms_union(made_, bms_union(read_by(stage), stage.fills));
    for (const Stage& stage : plan.stages) {
      made_ = bms_union(made_, stage.carried);
    }
    for (const Stage& stage : plan.stages) {
      if (const Compute* step = stage.as<Compute>()) made_ = bms_del_member(made_, step->column);
    }
  }

  [[nodiscard]] List* of_stages() const {
    List* forms = NIL;
    for (const Stage& stage : plan_.stages) {
      if (stage.as<Compute>() != nullptr) continue;
      forms = lappend(forms, makeInteger(static_cast<int>(stage.what.index())));
      if (is_stateless(stage)) continue;
      forms = lappend(forms, list_make3(of(stage.carried), of(read_by(stage)), of(stage.fills)));
      if (const Grouping* inner = stage.as<Grouping>()) {
        for (const Output& output : inner->outputs) forms = lappend(forms, of(output.expression));
      } else if (stage.as<Panes>() != nullptr) {
        for (const AggregateCall& call : stage.as<Panes>()->aggregates)
          forms = lappend(forms, meaning_of(call.written, plan_.grouping->query));
      }
    }
    return forms;
  }

 private:
  List* of(const Bitmapset* columns) const {
    List* forms = NIL;
    for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
      forms = lappend(forms, of(reference_to(plan_, column)));
    return forms;
  }

  // A computed column is its expression. Any other is its rank among those.
  Expr* of(const Expr* value) const {
    check_stack_depth();
    return pg::replace_nodes(value, [&](Node* node, Index) -> Expr* {
      const int column = pg::referenced_column(node);
      if (column < 0) return nullptr;
      for (const Stage& stage : plan_.stages) {
        const Compute* step = stage.as<Compute>();
        if (step != nullptr && step->column == column) return of(step->value);
      }
      const int rank = bms_num_members(bms_intersect(made_, bms_add_range(nullptr, 0, column)));
      return pg::make_column_reference(rank, plan_.columns[column]);
    });
  }

  const Plan& plan_;
  Bitmapset* made_ = nullptr;
};

// The table of kept inputs is shared with the last grouping, whose rows get new IDs.
bool has_kept_inputs(const Stage& stage) {
  const Grouping* inner = stage.as<Grouping>();
  return inner != nullptr && std::ranges::count(inner->aggregates, pg::AggregateMethod::kReplay,
                                                &AggregateCall::method) > 0;
}

}  // namespace

bool stores_alike(const Plan& one, const Plan& other) {
  return std::ranges::all_of(one.final_stages, is_stateless) &&
         std::ranges::all_of(other.final_stages, is_stateless) &&
         std::ranges::none_of(other.stages, has_kept_inputs) &&
         equal(demands_of(*one.grouping), demands_of(*other.grouping)) &&
         equal(Forms(one).of_stages(), Forms(other).of_stages());
}

}  // namespace weir::plan
