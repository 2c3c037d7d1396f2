// An aggregate call's expressions, compiled; and their values for a batch.
#pragma once

#include "engine/expression.h"

namespace weir::runtime {

struct CallInput {
  engine::Selection rows;
  std::span<const engine::Column> inputs;
  std::span<const engine::Column> arguments;
};

struct CompiledCall {
  engine::ExpressionPtr filter;
  engine::Expressions inputs;
  engine::Expressions arguments;
  engine::Expressions direct_arguments;

  CallInput evaluate(const engine::Batch& batch, engine::Arena& arena) const;
};

}  // namespace weir::runtime
