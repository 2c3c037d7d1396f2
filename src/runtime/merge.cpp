#include "runtime/merge.h"

#include <stdexcept>

namespace weir::runtime {
namespace {

class Side final : public Relay {
 public:
  Side(const plan::Side& side, Merge& merge, Context& context)
      : Relay(context, "compute", merge), side_(side), merge_(merge) {
    for (const plan::Side::Value& value : side.values) values_.push_back(compile(value.expression));
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    engine::Batch passed = batch;
    passed.columns = blank_columns(*context_.plan, arena);
    for (int i = 0; const plan::Side::Value& value : side_.values)
      passed.columns[value.column] = values_[i++]->evaluate(batch, batch.selection, arena);
    merge_.push_side(side_.number, passed, arena);
  }

  void describe(std::vector<Description>& lines) const override {
    if (!description_.fallbacks.empty()) lines.push_back(description_);
  }

 private:
  const plan::Side& side_;
  Merge& merge_;
  engine::Expressions values_;
};

class Union final : public Merge {
 public:
  Union(const plan::Union& merge, Operator& next, Context& context)
      : Merge(context, "union of " + std::to_string(merge.sides.size()) + " inputs", next) {}

  void push_side(int /*side*/, const engine::Batch& batch, engine::Arena& arena) override {
    next_.push(batch, arena);
  }
};

}  // namespace

void Merge::push(const engine::Batch& /*batch*/, engine::Arena& /*arena*/) {
  throw std::logic_error("rows have come to a merge by no side");
}

OperatorPtr make_side(const plan::Side& side, Merge& merge, Context& context) {
  return std::make_unique<Side>(side, merge, context);
}

OperatorPtr make_operator(const plan::Union& merge, const plan::Stage& /*stage*/, Operator& next,
                          Context& context) {
  return std::make_unique<Union>(merge, next, context);
}

}  // namespace weir::runtime
