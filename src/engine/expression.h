// A scalar expression, evaluated a batch at a time.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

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

  // The value of a constant that is not null, which spares its user a column of copies.
  [[nodiscard]] virtual std::optional<Word> constant() const { return std::nullopt; }
};

using ExpressionPtr = std::unique_ptr<Expression>;
using Expressions = std::vector<ExpressionPtr>;

ExpressionPtr make_column(std::size_t index);

ExpressionPtr make_null();
ExpressionPtr make_constant(Word value);

// A constant whose word points to a copy of the bytes, which lives as long as the expression.
ExpressionPtr make_constant_bytes(std::string_view bytes);

}  // namespace weir::engine
