#include "runtime/operators.h"

#include <algorithm>
#include <stdexcept>

#include "runtime/lookup_operator.h"

namespace weir::runtime {
namespace {

class Filter final : public Relay {
 public:
  Filter(const plan::Filter& filter, Operator& next, Context& context)
      : Relay(context, "filter", next), condition_(compile_condition(filter.condition)) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    engine::Batch kept = batch;
    kept.selection = condition_->select(batch, batch.selection, arena);
    if (!kept.selection.empty()) next_.push(kept, arena);
  }

 private:
  engine::ExpressionPtr condition_;
};

class Compute final : public Relay {
 public:
  Compute(const plan::Compute& step, Operator& next, Context& context)
      : Relay(context, "compute", next), value_(compile(step.value)), column_(step.column) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    batch.columns[column_] = value_->evaluate(batch, batch.selection, arena);
    next_.push(batch, arena);
  }

 private:
  engine::ExpressionPtr value_;
  int column_;
};

struct Maker {
  const plan::Stage& stage;
  Operator& next;
  Context& context;

  OperatorPtr operator()(plan::Filter* filter) const {
    if (filter->lookup != nullptr) return make_semi_join(*filter, next, context);
    return std::make_unique<Filter>(*filter, next, context);
  }
  OperatorPtr operator()(plan::Compute* step) const {
    return std::make_unique<Compute>(*step, next, context);
  }
  OperatorPtr operator()(plan::Grouping* grouping) const {
    return make_aggregation(*grouping, &next, context);
  }
  OperatorPtr operator()(plan::Window* /*window*/) const {
    throw std::logic_error("a window has not been planned");
  }
  template <typename What>
  OperatorPtr operator()(What* what) const {
    return make_operator(*what, stage, next, context);
  }
};

}  // namespace

std::vector<OperatorPtr> make_stages(const pg::Array<plan::Stage>& stages, Operator& end,
                                     Context& context) {
  std::vector<OperatorPtr> operators;
  for (int i = stages.size() - 1; i >= 0; --i) {
    const Maker maker{stages[i], operators.empty() ? end : *operators.back(), context};
    operators.push_back(std::visit(maker, stages[i].what));
  }
  std::ranges::reverse(operators);
  return operators;
}

}  // namespace weir::runtime
