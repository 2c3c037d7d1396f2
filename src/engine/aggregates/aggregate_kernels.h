// The aggregates that need nothing from the server. Each gives what the SQL aggregate of that name
// gives for the same rows in the same order. "Integers" are all types that are held as one
// sign-extended word and ordered like it, so they include dates and times.
#pragma once

#include <cstdint>
#include <memory>
#include <memory_resource>

#include "engine/aggregates/aggregate.h"

namespace weir::engine {

// Throws the error for a value that is out of its type's range.
using ThrowOverflow = void (*)();

enum class Extreme : std::uint8_t { kMin, kMax };
enum class Bitwise : std::uint8_t { kAnd, kOr, kXor };
enum class Quantifier : std::uint8_t { kEvery, kAny };
enum class FloatWidth : std::uint8_t { kSingle, kDouble };
enum class Moment : std::uint8_t {
  kMean,
  kPopulationVariance,
  kSampleVariance,
  kPopulationDeviation,
  kSampleDeviation,
};

// Counts the rows, or with an argument those where it is not null. Its values are never read.
std::unique_ptr<Aggregate> make_count(std::pmr::memory_resource* memory);

// Sums of integers are exact. A bigint sum overflows in finish(), and never in update().
std::unique_ptr<Aggregate> make_bigint_sum(ThrowOverflow overflow,
                                           std::pmr::memory_resource* memory);
std::unique_ptr<Aggregate> make_wide_integer_sum(std::pmr::memory_resource* memory);  // a numeric
std::unique_ptr<Aggregate> make_integer_mean(std::pmr::memory_resource* memory);      // a numeric

std::unique_ptr<Aggregate> make_integer_extreme(Extreme extreme, std::pmr::memory_resource* memory);
std::unique_ptr<Aggregate> make_bitwise(Bitwise operation, std::pmr::memory_resource* memory);
std::unique_ptr<Aggregate> make_quantifier(Quantifier quantifier,
                                           std::pmr::memory_resource* memory);

// Sums and moments of floats overflow in update(). A moment is a double for either width.
std::unique_ptr<Aggregate> make_float_sum(FloatWidth width, ThrowOverflow overflow,
                                          std::pmr::memory_resource* memory);
std::unique_ptr<Aggregate> make_float_moment(FloatWidth width, Moment moment,
                                             ThrowOverflow overflow,
                                             std::pmr::memory_resource* memory);
std::unique_ptr<Aggregate> make_float_extreme(FloatWidth width, Extreme extreme,
                                              std::pmr::memory_resource* memory);

}  // namespace weir::engine
