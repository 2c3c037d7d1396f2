// Typed loops that stand in for the server's most common functions.
//
// A kernel never raises. It declines a row that overflows, divides by zero or is otherwise out of
// the ordinary, and that row goes to the function that the kernel stands in for. So the value or
// the error in every hard case is the server's own.
#pragma once

#include <optional>

#include "engine/kernels/function.h"

namespace weir::engine {

// What a word holds. Booleans, dates and times are the integers that they are stored as.
enum class Scalar : std::uint8_t { kInt16, kInt32, kInt64, kFloat, kDouble, kNumeric, kBytes };

inline bool is_integer(Scalar type) { return type <= Scalar::kInt64; }
inline bool is_float(Scalar type) { return type == Scalar::kFloat || type == Scalar::kDouble; }

enum class Operation : std::uint8_t {
  // Of two arguments, with a boolean result.
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  // Of two arguments, with a result of the wider type; a shift has its left argument's type.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kModulo,
  kBitAnd,
  kBitOr,
  kBitXor,
  kShiftLeft,
  kShiftRight,
  // Of one argument.
  kNegate,
  kAbsolute,
  kBitNot,
  kIsNonZero,
  kCast,
};

struct Signature {
  Operation operation;
  Scalar left;
  Scalar right;  // the same as `left` if there is one argument
  Scalar result;
};

// Its loops get rows without nulls, and at least one argument that is not a constant.
struct Kernel {
  // Sets out[row] for each row. Returns the rows that it declines.
  Selection (*compute)(const Call& call, Word* out) = nullptr;

  // The rows for which it is true. Only a comparison has this, and that declines no row.
  Selection (*select)(const Call& call) = nullptr;
};

std::optional<Kernel> find_kernel(const Signature& signature);

// A function that is null where an argument is. `exact` computes the rows that the kernel declines,
// and is not null for them; a comparison needs none.
FunctionPtr make_kernel_function(Kernel kernel, FunctionPtr exact);

}  // namespace weir::engine
