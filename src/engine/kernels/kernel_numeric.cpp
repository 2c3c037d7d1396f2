// Arithmetic and casts of numerics, for values of up to 36 digits.
#include "engine/kernels/kernel_loops.h"
#include "engine/kernels/numeric_casts.h"
#include "engine/scaled_integer.h"

namespace weir::engine::kernels {
namespace {

using Number = std::optional<ScaledInteger>;

Number subtract(ScaledInteger a, ScaledInteger b) { return add_scaled(a, {-b.units, b.scale}); }

Number multiply(ScaledInteger a, ScaledInteger b) {
  ScaledInteger product{0, a.scale + b.scale};
  if (product.scale > ScaledInteger::kMaxInputScale ||
      __builtin_mul_overflow(a.units, b.units, &product.units)) {
    return std::nullopt;
  }
  return product;
}

// Sets out[row] to `compute(row)`, and returns the rows for which that gives nothing.
template <typename Compute>
Selection compute_or_decline(const Call& call, Word* out, Compute compute) {
  return keep_rows(call.rows, call.arena, [&](Row row) {
    const std::optional<Word> value = compute(row);
    out[row] = value.value_or(0);
    return !value;
  });
}

// A function from a row to the argument's value. A constant is taken apart only once.
auto numbers_of(const Argument& argument) {
  const Number constant = argument.is_constant ? from_numeric(argument.constant) : std::nullopt;
  return [=](Row row) {
    return argument.is_constant ? constant : from_numeric(argument.column.values[row]);
  };
}

template <Number (*Apply)(ScaledInteger, ScaledInteger)>
Selection arithmetic(const Call& call, Word* out) {
  const auto left = numbers_of(call.arguments[0]);
  const auto right = numbers_of(call.arguments[1]);
  return compute_or_decline(call, out, [&](Row row) {
    const Number a = left(row);
    const Number b = right(row);
    const Number result = a && b ? Apply(*a, *b) : std::nullopt;
    return result ? std::optional(to_numeric(*result, call.arena)) : std::nullopt;
  });
}

Selection from_integer(const Call& call, Word* out) {
  const Word* values = call.arguments[0].column.values;
  for (const Row row : call.rows)
    out[row] = to_numeric({from_word<std::int64_t>(values[row]), 0}, call.arena);
  return {};
}

template <Scalar kType>
Selection to_type(const Call& call, Word* out) {
  const Word* values = call.arguments[0].column.values;
  return compute_or_decline(call, out, [=](Row row) { return cast_numeric(values[row], kType); });
}

std::optional<Kernel> numeric_cast(Scalar from, Scalar to) {
  if (is_integer(from)) return Kernel{from_integer};
  if (to == Scalar::kInt16) return Kernel{to_type<Scalar::kInt16>};
  if (to == Scalar::kInt32) return Kernel{to_type<Scalar::kInt32>};
  if (to == Scalar::kInt64) return Kernel{to_type<Scalar::kInt64>};
  if (to == Scalar::kDouble) return Kernel{to_type<Scalar::kDouble>};
  return std::nullopt;
}

}  // namespace

std::optional<Kernel> numeric_operation(const Signature& signature) {
  switch (signature.operation) {
    case Operation::kAdd:
      return Kernel{arithmetic<add_scaled>};
    case Operation::kSubtract:
      return Kernel{arithmetic<subtract>};
    case Operation::kMultiply:
      return Kernel{arithmetic<multiply>};
    case Operation::kCast:
      return numeric_cast(signature.left, signature.result);
    default:
      return std::nullopt;
  }
}

}  // namespace weir::engine::kernels
