// A function over columns that are already computed, and the expression that calls one.
//
// Kernels and the server's functions have this one interface, so what is built on top of a function
// (NULLIF, the dictionary shortcut) is written once and works for every type.
#pragma once

#include "engine/expression.h"

namespace weir::engine {

// A column, or a constant that is not null.
struct Argument {
  Column column;  // empty for a constant
  Word constant = 0;
  bool is_constant = false;

  [[nodiscard]] Word value(Row row) const { return is_constant ? constant : column.values[row]; }
  [[nodiscard]] bool is_null(Row row) const { return column.is_null(row); }
};

struct Call {
  std::span<const Argument> arguments;
  Row batch_rows;
  Selection rows;
  Arena& arena;

  [[nodiscard]] Call only(Selection subset) const { return {arguments, batch_rows, subset, arena}; }

  // An argument as a column, even if it is a constant.
  [[nodiscard]] Column column(std::size_t argument) const;

  // The rows at which no argument is null.
  [[nodiscard]] Selection complete_rows() const;

  // The null flags of a result that is null wherever an argument is.
  [[nodiscard]] const std::uint8_t* strict_nulls() const;
};

// apply() and select() promise what Expression's evaluate() and select() do.
class Function {
 public:
  virtual ~Function() = default;
  virtual Column apply(const Call& call) = 0;
  virtual Selection select(const Call& call);
};

using FunctionPtr = std::unique_ptr<Function>;

// Evaluates all of the arguments, from left to right, and then the function.
ExpressionPtr make_call(FunctionPtr function, Expressions arguments);

}  // namespace weir::engine
