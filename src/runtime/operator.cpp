#include "runtime/operator.h"

#include <algorithm>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "runtime/lookup_operator.h"
#include "runtime/subquery.h"

extern "C" {
#include "utils/builtins.h"
}

namespace weir::runtime {

int state_memory = 0;

namespace {

class Filter final : public Operator {
 public:
  Filter(const plan::Stage& stage, Operator& next, Context& context)
      : Operator(context, "filter"), condition_(compile_condition(stage.expression)), next_(next) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    engine::Batch kept = batch;
    kept.selection = condition_->select(batch, batch.selection, arena);
    if (!kept.selection.empty()) next_.push(kept, arena);
  }

 private:
  engine::ExpressionPtr condition_;
  Operator& next_;
};

class Compute final : public Operator {
 public:
  Compute(const plan::Stage& stage, Operator& next, Context& context)
      : Operator(context, "compute"),
        value_(compile(stage.expression)),
        column_(stage.column),
        next_(next) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    batch.columns[column_] = value_->evaluate(batch, batch.selection, arena);
    next_.push(batch, arena);
  }

 private:
  engine::ExpressionPtr value_;
  int column_;
  Operator& next_;
};

std::unique_ptr<Operator> make_stage(const plan::Stage& stage, Operator& next, Context& context) {
  if (stage.kind == plan::Stage::Kind::kLookup)
    return make_table_join(*stage.lookup, next, context);
  if (stage.kind == plan::Stage::Kind::kCompute)
    return std::make_unique<Compute>(stage, next, context);
  if (stage.lookup != nullptr) return make_semi_join(stage, next, context);
  return std::make_unique<Filter>(stage, next, context);
}

}  // namespace

engine::ExpressionPtr Operator::compile(Expr* expression) {
  const auto subquery = [&](Expr* node) {
    description_.fallbacks.emplace_back("subquery");
    return make_subquery(node, context_);
  };
  return pg::compile_expression(expression, {context_.workspace, subquery, description_.fallbacks});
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
  return make_subquery(condition, context_);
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

std::span<engine::Column> evaluate_all(const engine::Expressions& expressions,
                                       const engine::Batch& batch, engine::Selection rows,
                                       engine::Arena& arena) {
  const std::span columns(arena.filled(expressions.size(), engine::Column{}), expressions.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    columns[i] = expressions[i]->evaluate(batch, rows, arena);
  }
  return columns;
}

std::vector<std::unique_ptr<Operator>> make_stages(const pg::Array<plan::Stage>& stages,
                                                   Operator& end, Context& context) {
  std::vector<std::unique_ptr<Operator>> operators;
  for (int i = stages.size() - 1; i >= 0; --i) {
    operators.push_back(
        make_stage(stages[i], operators.empty() ? end : *operators.back(), context));
  }
  std::ranges::reverse(operators);
  return operators;
}

}  // namespace weir::runtime
