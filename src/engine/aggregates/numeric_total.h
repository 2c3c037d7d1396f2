// sum and avg of numeric. Each group's sum is kept in two parts: a scaled integer takes each value
// that fits it, and a sum of unlimited precision, which most groups never start, takes the others.
#pragma once

#include <cstdint>
#include <memory>
#include <memory_resource>

#include "engine/aggregates/aggregate.h"

namespace weir::engine {

// Arithmetic on any numerics, NaN and the infinities included. Results are in the arena.
class NumericArithmetic {
 public:
  virtual ~NumericArithmetic() = default;
  virtual Word add(Word a, Word b, Arena& arena) = 0;
  virtual Word divide(Word dividend, Word divisor, Arena& arena) = 0;
};

enum class Total : std::uint8_t { kSum, kMean };

// `wide_sum` sums any numerics, and has no groups yet.
std::unique_ptr<Aggregate> make_numeric_total(Total total, std::unique_ptr<Aggregate> wide_sum,
                                              std::unique_ptr<NumericArithmetic> arithmetic,
                                              std::pmr::memory_resource* memory);

}  // namespace weir::engine
