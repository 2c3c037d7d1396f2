#include "runtime/operators.h"

#include <algorithm>
#include <stdexcept>

#include "runtime/joins/lookup_operator.h"
#include "runtime/merge.h"
#include "runtime/scan.h"
#include "runtime/workers/lookup_bypass.h"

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
  OperatorPtr operator()(plan::Input* input) const {
    return std::make_unique<Scan>(*input, next, context);
  }
  OperatorPtr operator()(plan::Side* side) const {
    return make_side(*side, dynamic_cast<Merge&>(next), context);
  }
  template <typename What>
  OperatorPtr operator()(What* what) const {
    if constexpr (requires { make_operator(*what, stage, next, context); }) {
      return make_operator(*what, stage, next, context);
    } else {
      throw std::logic_error("a stage has no operator");
    }
  }
};

// Takes the last branch off the stages, and adds its operators, last to first.
void make_branch(std::span<const plan::Stage>& stages, Operator& end, Context& context,
                 std::vector<OperatorPtr>& operators) {
  Operator* next = &end;
  std::span<plan::Side*> sides;
  for (bool is_head = false; !is_head && !stages.empty();) {
    const plan::Stage& stage = stages.back();
    stages = stages.first(stages.size() - 1);
    const auto make = [&](Operator& to) {
      return std::visit(Maker{stage, to, context}, stage.what);
    };
    if (lookup_of(stage) != nullptr) {
      add_with_bypass(stage, make, *next, context, operators);
    } else {
      operators.push_back(make(*next));
    }
    next = operators.back().get();
    next->follow(stage.timeline);
    sides = plan::sides_of(stage);
    is_head =
        !sides.empty() || stage.as<plan::Union>() != nullptr || stage.as<plan::Input>() != nullptr;
  }
  for (int side = static_cast<int>(sides.size()) - 1; side >= 0; --side) {
    const std::size_t first = operators.size();
    make_branch(stages, *next, context, operators);
    std::vector<Operator*> made;
    for (std::size_t i = operators.size(); i > first; --i) made.push_back(operators[i - 1].get());
    dynamic_cast<Merge&>(*next).meet_side(side, made);
  }
}

}  // namespace

std::vector<OperatorPtr> make_stages(const pg::Array<plan::Stage>& stages, Operator& end,
                                     Context& context) {
  std::vector<OperatorPtr> operators;
  std::span<const plan::Stage> rest = stages.span();
  make_branch(rest, end, context, operators);
  std::ranges::reverse(operators);
  return operators;
}

}  // namespace weir::runtime
