// Integer arithmetic. Words are sign-extended, so only the width of the result matters: the narrow
// types are computed in 64 bits, where they cannot overflow, and then checked against their range.
#include "engine/kernels/kernel_loops.h"

namespace weir::engine::kernels {
namespace {

template <typename T>
constexpr bool kIsWide = sizeof(T) == sizeof(Word);

template <typename T>
Outcome add(Word left, Word right) {
  const Word sum = left + right;
  if constexpr (kIsWide<T>) return {sum, ((left ^ sum) & (right ^ sum)) >> 63U};
  return narrowed<T>(sum);
}

template <typename T>
Outcome subtract(Word left, Word right) {
  const Word difference = left - right;
  if constexpr (kIsWide<T>) return {difference, ((left ^ right) & (left ^ difference)) >> 63U};
  return narrowed<T>(difference);
}

template <typename T>
Outcome multiply(Word left, Word right) {
  if constexpr (kIsWide<T>) {
    T product = 0;
    const bool overflow = __builtin_mul_overflow(from_word<T>(left), from_word<T>(right), &product);
    return {as_word(product), as_word(overflow)};
  }
  return narrowed<T>(left * right);
}

// The two divisions that would trap.
template <typename T>
bool is_undefined(T dividend, T divisor) {
  return divisor == 0 || (divisor == -1 && dividend == std::numeric_limits<T>::min());
}

template <typename T>
Outcome divide(Word left, Word right) {
  if (is_undefined(from_word<T>(left), from_word<T>(right))) return {0, 1};
  return {as_word(from_word<T>(left) / from_word<T>(right))};
}

template <typename T>
Outcome modulo(Word left, Word right) {
  if (is_undefined(from_word<T>(left), from_word<T>(right))) return {0, 1};
  return {as_word(from_word<T>(left) % from_word<T>(right))};
}

// What a shift by a negative count, or by the whole width, gives depends on the server's build.
template <typename T>
constexpr Word kShiftMask = (8 * sizeof(T)) - 1;

template <typename T>
Outcome shift_left(Word value, Word count) {
  return {as_word(from_word<T>(value << (count & kShiftMask<T>))), count & ~kShiftMask<T>};
}

template <typename T>
Outcome shift_right(Word value, Word count) {
  return {as_word(from_word<std::int64_t>(value) >> (count & kShiftMask<T>)),
          count & ~kShiftMask<T>};
}

template <typename T>
Outcome negate(Word value) {
  return subtract<T>(0, value);
}

template <typename T>
Outcome absolute(Word value) {
  const Word sign = 0 - (value >> 63U);
  return subtract<T>(value ^ sign, sign);
}

Outcome bit_and(Word left, Word right) { return {left & right}; }
Outcome bit_or(Word left, Word right) { return {left | right}; }
Outcome bit_xor(Word left, Word right) { return {left ^ right}; }
Outcome bit_not(Word value) { return {~value}; }
Outcome is_non_zero(Word value) { return {as_word(value != 0)}; }

template <typename T>
std::optional<Kernel> kernel_for(Operation operation) {
  switch (operation) {
    case Operation::kAdd:
      return binary<add<T>>();
    case Operation::kSubtract:
      return binary<subtract<T>>();
    case Operation::kMultiply:
      return binary<multiply<T>>();
    case Operation::kDivide:
      return binary<divide<T>>();
    case Operation::kModulo:
      return binary<modulo<T>>();
    case Operation::kBitAnd:
      return binary<bit_and>();
    case Operation::kBitOr:
      return binary<bit_or>();
    case Operation::kBitXor:
      return binary<bit_xor>();
    case Operation::kShiftLeft:
      return binary<shift_left<T>>();
    case Operation::kShiftRight:
      return binary<shift_right<T>>();
    case Operation::kNegate:
      return unary<negate<T>>();
    case Operation::kAbsolute:
      return unary<absolute<T>>();
    case Operation::kBitNot:
      return unary<bit_not>();
    case Operation::kIsNonZero:
      return unary<is_non_zero>();
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<Kernel> integer_arithmetic(const Signature& signature) {
  return with_integer(signature.result,
                      [&]<typename T>(T) { return kernel_for<T>(signature.operation); });
}

}  // namespace weir::engine::kernels
