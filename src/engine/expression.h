// A scalar expression, evaluated a batch at a time.
#pragma once

#include <memory>

#include "engine/arena.h"
#include "engine/batch.h"

namespace weir::engine {

class Expression {
 public:
  virtual ~Expression() = default;

  // Computes the given rows and no others, so a row that is left out cannot raise an error. The
  // result may share memory with the batch's columns; what is new comes from the arena.
  virtual Column evaluate(const Batch& batch, Selection rows, Arena& arena) = 0;

  // Those of the rows for which a boolean expression is true.
  virtual Selection select(const Batch& batch, Selection rows, Arena& arena);
};

using ExpressionPtr = std::unique_ptr<Expression>;

}  // namespace weir::engine
