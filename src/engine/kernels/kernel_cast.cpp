// Casts among the integer and floating-point types.
#include <cmath>

#include "engine/kernels/kernel_loops.h"

namespace weir::engine::kernels {
namespace {

template <typename To>
Outcome integer_to_float(Word value) {
  return {as_word(static_cast<To>(from_word<std::int64_t>(value)))};
}

// Halves round to even. The least integer is a power of two, so both bounds are exact.
template <typename From, typename To>
Outcome float_to_integer(Word value) {
  constexpr auto kLeast = static_cast<From>(std::numeric_limits<To>::min());
  const From rounded = std::rint(from_word<From>(value));
  if (rounded >= kLeast && rounded < -kLeast) return {as_word(static_cast<To>(rounded))};
  return {0, 1};
}

template <typename From, typename To>
Outcome float_to_float(Word value) {
  const auto result = static_cast<To>(from_word<From>(value));
  if constexpr (sizeof(To) >= sizeof(From)) return {as_word(result)};
  const Word underflow = ~non_zero(result) & non_zero(from_word<From>(value));
  return {as_word(result), finite(result).doubt | underflow};
}

std::optional<Kernel> from_integer(Scalar to) {
  if (is_integer(to))
    return with_integer(to, []<typename To>(To) { return unary<narrowed<To>>(); });
  return with_float(to, []<typename To>(To) { return unary<integer_to_float<To>>(); });
}

template <typename From>
std::optional<Kernel> from_float(Scalar to) {
  if (is_integer(to)) {
    return with_integer(to, []<typename To>(To) { return unary<float_to_integer<From, To>>(); });
  }
  return with_float(to, []<typename To>(To) { return unary<float_to_float<From, To>>(); });
}

}  // namespace

std::optional<Kernel> cast(const Signature& signature) {
  if (is_integer(signature.left)) return from_integer(signature.result);
  return with_float(signature.left,
                    [&]<typename From>(From) { return from_float<From>(signature.result); });
}

}  // namespace weir::engine::kernels
