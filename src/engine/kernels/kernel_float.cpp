// Floating-point arithmetic. The server raises on overflow, underflow and a zero divisor, but lets
// infinities and NaN through. These kernels leave all of that to it: they decline any result that
// is not finite, and any product or quotient that is zero without a reason.
#include <cmath>

#include "engine/kernels/kernel_loops.h"

namespace weir::engine::kernels {
namespace {

// A float beside a double is widened, as in C.
template <typename Left, typename Right>
struct Arithmetic {
  using Result = std::common_type_t<Left, Right>;

  static Result left(Word word) { return from_word<Left>(word); }
  static Result right(Word word) { return from_word<Right>(word); }

  static Outcome add(Word a, Word b) { return finite(left(a) + right(b)); }
  static Outcome subtract(Word a, Word b) { return finite(left(a) - right(b)); }

  static Outcome multiply(Word a, Word b) {
    const Result product = left(a) * right(b);
    const Word underflow = ~non_zero(product) & non_zero(left(a)) & non_zero(right(b));
    return {as_word(product), finite(product).doubt | underflow};
  }

  static Outcome divide(Word a, Word b) {
    const Result quotient = left(a) / right(b);
    const Word underflow = ~non_zero(quotient) & non_zero(left(a));
    return {as_word(quotient), finite(quotient).doubt | underflow};
  }
};

template <typename T>
Outcome negate(Word value) {
  return {as_word(-from_word<T>(value))};
}

template <typename T>
Outcome absolute(Word value) {
  return {as_word(std::fabs(from_word<T>(value)))};
}

template <typename Left, typename Right>
std::optional<Kernel> kernel_for(Operation operation) {
  switch (operation) {
    case Operation::kAdd:
      return binary<Arithmetic<Left, Right>::add>();
    case Operation::kSubtract:
      return binary<Arithmetic<Left, Right>::subtract>();
    case Operation::kMultiply:
      return binary<Arithmetic<Left, Right>::multiply>();
    case Operation::kDivide:
      return binary<Arithmetic<Left, Right>::divide>();
    case Operation::kNegate:
      return unary<negate<Left>>();
    case Operation::kAbsolute:
      return unary<absolute<Left>>();
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<Kernel> float_arithmetic(const Signature& signature) {
  return with_float(signature.left, [&]<typename Left>(Left) {
    return with_float(signature.right, [&]<typename Right>(Right) {
      return kernel_for<Left, Right>(signature.operation);
    });
  });
}

}  // namespace weir::engine::kernels
