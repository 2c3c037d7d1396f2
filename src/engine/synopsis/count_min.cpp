#include "engine/synopsis/count_min.h"

#include <numbers>

#include "engine/synopsis/sketch_kind.h"

namespace weir::engine {
namespace {

// Each line exceeds the error with a chance of at most 1 / e, so all do in under 1% of cases.
constexpr std::uint32_t kLines = 5;

}  // namespace

constinit const SketchKind kCountMin = kind_of<CountMin>(
    SketchKind::Tag::kCountMin, "count-min sketch", {"error", 0.00001, 0.5, 0.001, false});

CountMin::CountMin(const SketchShape& shape, std::pmr::memory_resource* memory)
    : Sketch(shape, memory),
      width_(static_cast<std::uint32_t>(std::ceil(std::numbers::e / shape.parameters[0]))),
      counters_(kLines * width_, memory) {}

inline std::uint32_t CountMin::place_of(std::uint64_t hash, std::uint32_t line) const {
  return line * width_ + draw(hash, line, width_);
}

inline void CountMin::add(const SketchInput& input, Row row, Weight weight) {
  for (std::uint32_t line = 0; line < kLines; ++line) {
    std::int64_t& counter = counters_[place_of(input.hashes[row], line)];
    counter = add_counts(counter, weight);
  }
}

void CountMin::merge(const Sketch& later) {
  static_cast<const CountMin&>(later).counters_.for_each([&](std::uint32_t place, Weight count) {
    std::int64_t& counter = counters_[place];
    counter = add_counts(counter, count);
  });
}

void CountMin::load(ByteReader& in) {
  counters_.load(in, [](std::int64_t count) { return count >= 0 && count <= kMostCounted; });
}

std::int64_t CountMin::count(std::uint64_t hash) const {
  std::int64_t least = kMostCounted;
  for (std::uint32_t line = 0; line < kLines; ++line)
    least = std::min(least, counters_.get(place_of(hash, line)));
  return least;
}

}  // namespace weir::engine
