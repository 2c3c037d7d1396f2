#include "plan/plan.h"

#include "catalog/view.h"
#include "pg/compat.h"
#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/level.h"
#include "plan/sources.h"

namespace weir::plan {
namespace {

// Folds constants and inlines SQL functions, which may bring a clock to light.
void simplify(Expr*& expression) {
  if (expression == nullptr) return;
  expression = pg::as<Expr>(eval_const_expressions(nullptr, pg::as(expression)));
  fix_opfuncids(pg::as(expression));
  check_no_clock(expression);
}

void simplify(const List* expressions) {
  for (Expr*& expression : pg::each<Expr>(expressions)) simplify(expression);
}

void simplify(const pg::Array<Stage>& stages) {
  for (Stage& stage : stages) {
    simplify(stage.expression);
    if (stage.lookup == nullptr) continue;
    simplify(stage.lookup->residual);
    for (Lookup::Key& key : stage.lookup->keys) simplify(key.of_event);
  }
}

void simplify(Plan& plan) {
  simplify(plan.stages);
  simplify(plan.final_stages);
  for (Output& output : plan.outputs) simplify(output.expression);
  if (plan.grouping == nullptr) return;
  for (GroupKey& key : plan.grouping->keys) simplify(key.expression);
  for (AggregateCall& call : plan.grouping->aggregates) {
    simplify(call.filter);
    simplify(call.inputs);
    simplify(call.direct_arguments);
  }
}

int key_of(const Plan& plan, const Expr* expression) {
  for (int i = 0; plan.grouping != nullptr && i < plan.grouping->keys.size(); ++i) {
    if (plan.grouping->keys[i].column == pg::referenced_column(expression)) return i;
  }
  return -1;
}

// The targets that the view shows come first, and keep their order.
void add_outputs(Plan& plan, Level& level) {
  const Query* query = level.query();
  for (SortGroupClause* clause : pg::each<SortGroupClause>(query->sortClause))
    plan.order.push_back({0, clause});
  for (const TargetEntry* target : pg::each<TargetEntry>(query->targetList)) {
    SortGroupClause* order =
        get_sortgroupref_clause_noerr(target->ressortgroupref, query->sortClause);
    if (target->resjunk && order == nullptr) continue;
    for (Order& term : plan.order) {
      if (term.clause->tleSortGroupRef == target->ressortgroupref)
        term.output = plan.outputs.size();
    }
    Expr* value = level.output(target->resno);
    const pg::ValueType type = pg::value_type_of(target->expr);
    if (!pg::is_storable(type)) refuse("ORDER BY a ROW()", "Order by its fields.");
    plan.outputs.push_back(
        {target->resjunk ? nullptr : target->resname, type, value, key_of(plan, value)});
  }
}

// Events cannot be put in any order but the stream's.
void check_order_is_unused(const Plan& plan) {
  if (!plan.has_sorted_input || plan.grouping == nullptr) return;
  for (const AggregateCall& call : plan.grouping->aggregates) {
    if (call.method != pg::AggregateMethod::kKernel && call.aggref->aggorder == NIL) {
      refuse("ORDER BY in a subquery or view over a stream",
             "Move it into the aggregate that needs it, as in array_agg(x ORDER BY y), or to the "
             "outermost query.");
    }
  }
}

Plan* outline(Query* query) {
  if (!reads_stream(query)) {
    refuse("a query that reads no stream",
           "Name a stream in FROM. For tables alone, or to read other continuous views, use a "
           "plain view.");
  }
  Plan& plan = *pg::make<Plan>();
  add_outputs(plan, *Level::plan(plan, query));
  check_order_is_unused(plan);
  return &plan;
}

}  // namespace

const Plan* make_plan(Query* query) {
  check_no_clock(query);
  Plan* plan = outline(query);
  simplify(*plan);
  return plan;
}

const Plan* outline_of(Oid view) {
  return outline(catalog::query_of_view(catalog::definition_of(view)));
}

}  // namespace weir::plan
