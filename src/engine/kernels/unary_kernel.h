// Kernels for calls in which one argument varies, and the constants are taken in beforehand: a
// unit of time, a pattern, a path. Like those of kernel.h they never raise, and may decline a row.
#pragma once

#include <functional>

#include "engine/kernels/function.h"

namespace weir::engine {

struct Answer {
  enum class Kind : std::uint8_t { kValue, kNull, kDeclined };
  Word value = 0;
  Kind kind = Kind::kValue;

  static Answer null() { return {0, Kind::kNull}; }
  static Answer declined() { return {0, Kind::kDeclined}; }

  // Declines if there is none.
  template <typename Integer>
  static Answer of(std::optional<Integer> value) {
    return value ? Answer{static_cast<Word>(*value)} : declined();
  }
};

struct UnaryCall {
  const Word* inputs;
  Selection rows;  // none of them is null
  Arena& arena;
  Word* values;
  Answer::Kind* kinds;

  // Sets each row's value and kind to `compute(input)`, an Answer.
  template <typename Compute>
  void answer(Compute compute) const {
    const UnaryCall call = *this;  // a copy, which no store to `kinds` can be thought to change
    for (const Row row : call.rows) {
      const Answer result = compute(call.inputs[row]);
      call.values[row] = result.value;
      call.kinds[row] = result.kind;
    }
  }
};

// A function that makes one returns an empty one for constants that it does not handle.
using UnaryKernel = std::function<void(const UnaryCall&)>;

// A function that is null where its argument number `varying` is. `exact` gets the whole call, for
// the rows that the kernel declines.
FunctionPtr make_unary_function(UnaryKernel kernel, std::size_t varying, FunctionPtr exact);

}  // namespace weir::engine
