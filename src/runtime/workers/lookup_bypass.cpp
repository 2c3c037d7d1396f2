#include "runtime/workers/lookup_bypass.h"

namespace weir::runtime {
namespace {

class AfterLookup final : public Relay {
 public:
  AfterLookup(Errands::Part& part, Operator& next, Context& context)
      : Relay(context, {}, next), part_(part) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const Errands::Stopwatch watch(context_.errands, part_, Errands::Stopwatch::kPaused);
    next_.push(batch, arena);
  }

  void describe(std::vector<Description>& /*lines*/) const override {}

 private:
  Errands::Part& part_;
};

class BeforeLookup final : public Relay {
 public:
  BeforeLookup(const plan::Lookup& lookup, Errands::Part& part, Operator& own, Operator& beyond,
               Context& context)
      : Relay(context, {}, own), lookup_(lookup), part_(part), beyond_(beyond) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    const auto found = context_.errands.find(part_, batch, batch.selection, arena);
    if (!found) {
      const Errands::Stopwatch watch(context_.errands, part_);
      return next_.push(batch, arena);
    }
    for (int i = 0; const engine::Column& column : found->columns)
      batch.columns[lookup_.outputs[i++].column] = column;
    if (!found->kept.empty())
      beyond_.push({batch.rows, batch.columns, found->kept, batch.weights}, arena);
  }

  void describe(std::vector<Description>& /*lines*/) const override {}

 private:
  const plan::Lookup& lookup_;
  Errands::Part& part_;
  Operator& beyond_;
};

}  // namespace

const plan::Lookup* lookup_of(const plan::Stage& stage) {
  const plan::Filter* filter = stage.as<plan::Filter>();
  return filter != nullptr ? filter->lookup : stage.as<plan::Lookup>();
}

void add_with_bypass(const plan::Stage& stage, const std::function<OperatorPtr(Operator&)>& make,
                     Operator& next, Context& context, std::vector<OperatorPtr>& operators) {
  const plan::Lookup& lookup = *lookup_of(stage);
  Errands::Part& part = context.errands.add(&lookup);
  const auto add = [&](OperatorPtr made) -> Operator& {
    made->follow(stage.timeline);
    return *operators.emplace_back(std::move(made));
  };
  Operator& own = add(make(add(std::make_unique<AfterLookup>(part, next, context))));
  add(std::make_unique<BeforeLookup>(lookup, part, own, next, context));
}

}  // namespace weir::runtime
