// What unions and joins have in common: several branches push to them.
#pragma once

#include "plan/branches.h"
#include "runtime/operators.h"

namespace weir::runtime {

class Merge : public Relay {
 public:
  // The batch has just the side's values.
  virtual void push_side(int side, const engine::Batch& batch, engine::Arena& arena) = 0;

  // Told, once they are made, all the operators of a side, first to last.
  virtual void meet_side(int /*side*/, std::span<Operator* const> /*operators*/) {}

  void push(const engine::Batch& batch, engine::Arena& arena) final;

 protected:
  using Relay::Relay;
};

OperatorPtr make_side(const plan::Side& side, Merge& merge, Context& context);

OperatorPtr make_operator(const plan::Join&, const plan::Stage&, Operator& next, Context&);

}  // namespace weir::runtime
