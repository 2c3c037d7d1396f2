// For the source file of a sketch: its SketchKind, and checks that several of them need.
#pragma once

#include <cmath>
#include <limits>

#include "engine/aggregates/typed_aggregate.h"
#include "engine/hashing.h"
#include "engine/synopsis/sketch.h"

namespace weir::engine {

// S is a final class with add(const SketchInput&, Row, Weight), which is inlined into the loop.
template <typename S>
constexpr SketchKind kind_of(SketchKind::Tag tag, const char* name, ParameterRule first = {},
                             ParameterRule second = {}) {
  return {tag,
          name,
          {first, second},
          sizeof(S),
          [](void* place, const SketchShape& shape, std::pmr::memory_resource* memory) -> Sketch* {
            return new (place) S(shape, memory);
          },
          [](const SketchPtr* sketches, const AggregateInput& rows, const SketchInput& input) {
            const GroupId* groups = rows.groups;
            for_each_input<false>(rows, nullptr, [&](Row row, Weight weight) {
              static_cast<S&>(*sketches[groups[row]]).add(input, row, weight);
            });
          }};
}

inline void require_intact(bool condition, const char* what) {
  if (!condition) throw CorruptData(what);
}

// The most that load_count() accepts.
inline constexpr std::int64_t kMostCounted = std::numeric_limits<std::int64_t>::max() / 2;

inline std::int64_t add_counts(std::int64_t left, std::int64_t right) {
  if (right > kMostCounted - left)
    throw SketchError(SketchError::Cause::kValue, "a sketch's count is out of range");
  return left + right;
}

inline double finite_input(Word word) {
  const auto value = std::bit_cast<double>(word);
  if (!std::isfinite(value))
    throw SketchError(SketchError::Cause::kValue, "cannot summarize NaN or an infinite value");
  return value;
}

inline double load_finite(ByteReader& in) {
  const auto value = in.fixed<double>();
  require_intact(std::isfinite(value), "a number is not finite");
  return value;
}

// A number below `bound`, from a hash. Each `turn` gives an independent one. Stored sketches depend
// on this function.
inline std::uint64_t draw(std::uint64_t hash, std::uint64_t turn, std::uint64_t bound) {
  const std::array words{hash, turn};
  const unsigned __int128 mixed = XXH3_64bits(words.data(), sizeof words);
  return static_cast<std::uint64_t>(mixed * bound >> 64U);
}

}  // namespace weir::engine
