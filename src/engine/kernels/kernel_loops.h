// What the families of kernels share: the loops that turn a function of words into a Kernel.
//
// A loop computes every row without a branch, and ORs together the rows' doubts. Only if there is
// any doubt does a second pass look for the rows to decline.
#pragma once

#include <limits>

#include "engine/kernels/kernel.h"
#include "engine/selection.h"

namespace weir::engine::kernels {

std::optional<Kernel> comparison(const Signature& signature);
std::optional<Kernel> cast(const Signature& signature);
std::optional<Kernel> integer_arithmetic(const Signature& signature);
std::optional<Kernel> float_arithmetic(const Signature& signature);
std::optional<Kernel> numeric_operation(const Signature& signature);

struct Outcome {
  Word value;
  Word doubt = 0;  // not zero if the row is declined; a word, since that vectorizes
};

template <typename T>
T from_word(Word word) {
  if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(word);
  } else if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(word));
  } else {
    return static_cast<T>(word);
  }
}

template <typename T>
Word as_word(T value) {
  if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<Word>(value);
  } else if constexpr (std::is_same_v<T, float>) {
    return as_word(std::bit_cast<std::int32_t>(value));
  } else {
    return static_cast<Word>(static_cast<std::int64_t>(value));
  }
}

// A 64-bit integer, in doubt if it is outside the range of T.
template <typename T>
Outcome narrowed(Word value) {
  if constexpr (sizeof(T) == sizeof(Word)) {
    return {value};
  } else {
    return {value, (value - as_word(std::numeric_limits<T>::min())) >> (8 * sizeof(T))};
  }
}

// A float, in doubt if it is infinite or NaN: only then does its exponent carry into the sign bit.
template <typename T>
Outcome finite(T value) {
  constexpr unsigned kSignBit = (8 * sizeof(T)) - 1;
  const Word exponent = as_word(value) & as_word(std::numeric_limits<T>::infinity());
  return {as_word(value), (exponent + as_word(std::numeric_limits<T>::min())) >> kSignBit};
}

// 1 if a float is not 0 or -0, and else 0. Its magnitude is read as an integer, which vectorizes.
template <typename T>
Word non_zero(T value) {
  constexpr Word kMagnitude = ~Word{0} >> (65 - (8 * sizeof(T)));
  return (0 - (as_word(value) & kMagnitude)) >> 63U;
}

// Calls `visit` with a value of the C++ type that `type` names, if it is in the family.
template <typename Visit>
std::optional<Kernel> with_integer(Scalar type, Visit visit) {
  if (type == Scalar::kInt16) return visit(std::int16_t{});
  if (type == Scalar::kInt32) return visit(std::int32_t{});
  if (type == Scalar::kInt64) return visit(std::int64_t{});
  return std::nullopt;
}

template <typename Visit>
std::optional<Kernel> with_float(Scalar type, Visit visit) {
  if (type == Scalar::kFloat) return visit(float{});
  if (type == Scalar::kDouble) return visit(double{});
  return std::nullopt;
}

template <typename OutcomeAt>
Selection compute_rows(const Call& call, Word* out, OutcomeAt outcome_at) {
  Word doubt = 0;
  for_each_row(call.rows, [&](std::size_t row) {
    const Outcome outcome = outcome_at(row);
    out[row] = outcome.value;
    doubt |= outcome.doubt;
  });
  if (doubt == 0) return {};
  return keep_rows(call.rows, call.arena, [&](Row row) { return outcome_at(row).doubt != 0; });
}

// Gives `loop` a function from a row to Apply(left, right), with any constant held in a register.
template <auto Apply, typename Loop>
Selection over_pairs(const Call& call, Loop loop) {
  const Word* left = call.arguments[0].column.values;
  const Word* right = call.arguments[1].column.values;
  if (call.arguments[1].is_constant) {
    const Word constant = call.arguments[1].constant;
    return loop([=](std::size_t row) { return Apply(left[row], constant); });
  }
  if (call.arguments[0].is_constant) {
    const Word constant = call.arguments[0].constant;
    return loop([=](std::size_t row) { return Apply(constant, right[row]); });
  }
  return loop([=](std::size_t row) { return Apply(left[row], right[row]); });
}

template <Outcome (*Apply)(Word)>
Kernel unary() {
  return {[](const Call& call, Word* out) {
    const Word* values = call.arguments[0].column.values;
    return compute_rows(call, out, [=](std::size_t row) { return Apply(values[row]); });
  }};
}

template <Outcome (*Apply)(Word, Word)>
Kernel binary() {
  return {[](const Call& call, Word* out) {
    return over_pairs<Apply>(call, [&](auto at) { return compute_rows(call, out, at); });
  }};
}

template <bool (*Holds)(Word, Word)>
Kernel predicate() {
  return {[](const Call& call, Word* out) {
            return over_pairs<Holds>(call, [&](auto at) {
              for_each_row(call.rows, [&](std::size_t row) { out[row] = at(row) ? 1 : 0; });
              return Selection{};
            });
          },
          [](const Call& call) {
            return over_pairs<Holds>(call,
                                     [&](auto at) { return keep_rows(call.rows, call.arena, at); });
          }};
}

}  // namespace weir::engine::kernels
