// Comparisons. Every order is total, so <>, <= and >= are the negations of =, > and <.
#include <cmath>

#include "engine/kernels/kernel_loops.h"
#include "engine/numeric_order.h"

namespace weir::engine::kernels {
namespace {

// Words are sign-extended, so this serves every pair of widths.
struct IntegerOrder {
  static bool equal(Word a, Word b) { return a == b; }
  static bool less(Word a, Word b) {
    return from_word<std::int64_t>(a) < from_word<std::int64_t>(b);
  }
  static bool greater(Word a, Word b) { return less(b, a); }
};

// NaN equals itself and is greater than all else.
template <typename Left, typename Right>
struct FloatOrder {
  static bool equal(Word a, Word b) {
    const double left = from_word<Left>(a);
    const double right = from_word<Right>(b);
    return std::isnan(right) ? std::isnan(left) : left == right;
  }
  static bool less(Word a, Word b) {
    const double left = from_word<Left>(a);
    const double right = from_word<Right>(b);
    return std::isnan(right) ? !std::isnan(left) : left < right;
  }
  static bool greater(Word a, Word b) { return FloatOrder<Right, Left>::less(b, a); }
};

struct NumericOrder {
  static bool equal(Word a, Word b) { return std::is_eq(compare_numeric(payload(a), payload(b))); }
  static bool less(Word a, Word b) { return std::is_lt(compare_numeric(payload(a), payload(b))); }
  static bool greater(Word a, Word b) { return less(b, a); }
};

bool same_bytes(Word a, Word b) { return payload(a) == payload(b); }

template <bool (*Holds)(Word, Word)>
bool fails(Word a, Word b) {
  return !Holds(a, b);
}

template <typename Order>
std::optional<Kernel> kernel_for(Operation operation) {
  switch (operation) {
    case Operation::kEqual:
      return predicate<Order::equal>();
    case Operation::kNotEqual:
      return predicate<fails<Order::equal>>();
    case Operation::kLess:
      return predicate<Order::less>();
    case Operation::kLessOrEqual:
      return predicate<fails<Order::greater>>();
    case Operation::kGreater:
      return predicate<Order::greater>();
    case Operation::kGreaterOrEqual:
      return predicate<fails<Order::less>>();
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<Kernel> comparison(const Signature& signature) {
  const auto both = [&](Scalar type) { return signature.left == type && signature.right == type; };
  const Operation operation = signature.operation;
  if (is_integer(signature.left) && is_integer(signature.right)) {
    return kernel_for<IntegerOrder>(operation);
  }
  if (both(Scalar::kNumeric)) return kernel_for<NumericOrder>(operation);
  if (both(Scalar::kBytes) && operation == Operation::kEqual) return predicate<same_bytes>();
  if (both(Scalar::kBytes) && operation == Operation::kNotEqual) {
    return predicate<fails<same_bytes>>();
  }
  return with_float(signature.left, [&]<typename Left>(Left) {
    return with_float(signature.right, [&]<typename Right>(Right) {
      return kernel_for<FloatOrder<Left, Right>>(operation);
    });
  });
}

}  // namespace weir::engine::kernels
