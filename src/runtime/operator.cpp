#include "runtime/operator.h"

#include <algorithm>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "runtime/joins/subquery.h"
#include "runtime/steps/common_work.h"

extern "C" {
#include "utils/builtins.h"
}

namespace weir::runtime {

int state_memory = 0;

engine::ExpressionPtr Operator::compile(Expr* expression) {
  const auto subquery = [&](Expr* node) {
    description_.fallbacks.emplace_back("subquery");
    return make_subquery(node, context_);
  };
  engine::ExpressionPtr compiled =
      pg::compile_expression(expression, {context_.workspace, subquery, description_.fallbacks});
  return in_common(expression, context_.errands.wrap(expression, std::move(compiled)), context_);
}

engine::Expressions Operator::compile(const List* expressions) {
  engine::Expressions compiled;
  for (Expr* expression : pg::each<Expr>(expressions)) compiled.push_back(compile(expression));
  return compiled;
}

engine::ExpressionPtr Operator::compile_condition(Expr* condition) {
  // Kept whole, NOT EXISTS can be planned as an anti join.
  if (!is_notclause(condition) || !IsA(get_notclausearg(condition), SubLink))
    return compile(condition);
  description_.fallbacks.emplace_back("subquery");
  return context_.errands.wrap(condition, make_subquery(condition, context_));
}

CompiledCall Operator::compile(const plan::AggregateCall& call) {
  return {call.filter == nullptr ? nullptr : compile(call.filter), compile(call.inputs),
          compile(call.arguments), compile(call.direct_arguments)};
}

CallInput CompiledCall::evaluate(const engine::Batch& batch, engine::Arena& arena) const {
  const engine::Selection rows =
      filter ? filter->select(batch, batch.selection, arena) : batch.selection;
  const engine::Batch values{batch.rows, evaluate_all(inputs, batch, rows, arena), rows};
  return {rows, values.columns, evaluate_all(arguments, values, rows, arena)};
}

void Operator::note_key(const pg::KeyType& type) {
  const char* name = pg::call(
      [&] { return pg::is_vectorized_key(type) ? nullptr : format_type_be(type.value.type); });
  if (name != nullptr) description_.fallbacks.push_back(std::string("equality of ") + name);
}

std::span<engine::Column> blank_columns(const plan::Plan& plan, engine::Arena& arena) {
  const auto count = static_cast<std::size_t>(plan.columns.size());
  return {arena.filled(count, engine::Column{}), count};
}

std::span<engine::Column> some_columns(const engine::Batch& batch, std::span<const int> columns,
                                       engine::Arena& arena) {
  const std::span chosen(arena.allocate<engine::Column>(columns.size()), columns.size());
  std::ranges::transform(columns, chosen.begin(), [&](int each) { return batch.columns[each]; });
  return chosen;
}

std::vector<pg::ValueType> types_of(std::span<const int> columns, const plan::Plan& plan) {
  std::vector<pg::ValueType> types(columns.size());
  std::ranges::transform(columns, types.begin(), [&](int each) { return plan.columns[each]; });
  return types;
}

std::vector<int> with_carried(std::vector<int> columns, const plan::Stage& stage) {
  for (int column = -1; (column = bms_next_member(stage.carried, column)) >= 0;) {
    if (std::ranges::count(columns, column) == 0) columns.push_back(column);
  }
  return columns;
}

std::span<engine::Column> evaluate_all(const engine::Expressions& expressions,
                                       const engine::Batch& batch, engine::Selection rows,
                                       engine::Arena& arena) {
  const std::span columns(arena.filled(expressions.size(), engine::Column{}), expressions.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    columns[i] = expressions[i]->evaluate(batch, rows, arena);
  }
  return columns;
}

}  // namespace weir::runtime
