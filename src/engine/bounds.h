// Limits to the values of a column of words, read as signed integers. No value need reach them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "engine/no_postgres.h"

namespace weir::engine {

// As constructed, they exclude nothing.
struct Bounds {
  std::int64_t least = std::numeric_limits<std::int64_t>::min();
  std::int64_t greatest = std::numeric_limits<std::int64_t>::max();

  // Those of a column with nothing but nulls.
  static Bounds none() { return {Bounds().greatest, Bounds().least}; }

  void widen(Bounds other) {
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
  }

  [[nodiscard]] bool overlap(std::int64_t low, std::int64_t high) const {
    return std::max(least, low) <= std::min(greatest, high);
  }

  bool operator==(const Bounds&) const = default;
};

}  // namespace weir::engine
