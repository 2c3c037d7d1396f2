#include "engine/gate.h"

#include <algorithm>
#include <cmath>

#include "engine/hashing.h"
#include "engine/numeric_parts.h"
#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

// As in SQL, both zeros are equal, and NaN is the greatest.
std::int64_t float_key(double value) {
  if (std::isnan(value)) return std::numeric_limits<std::int64_t>::max();
  const auto size = std::bit_cast<std::int64_t>(std::fabs(value));
  return value < 0 ? -size : size;
}

// The weight and the first digits.
std::int64_t numeric_key(std::string_view bytes) {
  constexpr std::int64_t kInfinite = std::int64_t{1} << 61U;
  constexpr std::int64_t kWeightBias = 1 << 16;
  constexpr std::int64_t kDigitBase = 10'000;
  constexpr std::size_t kDigits = 3;
  const numeric::Parts parts = numeric::parse(bytes);
  if (parts.kind == numeric::Parts::Kind::kNaN) return kInfinite + 1;
  std::int64_t size = kInfinite;
  if (parts.kind == numeric::Parts::Kind::kFinite) {
    size = parts.digits() == 0 ? 0 : kWeightBias + parts.weight;
    for (std::size_t i = 0; i < kDigits; ++i)
      size = size * kDigitBase + (i < parts.digits() ? parts.digit(i) : 0);
  }
  return parts.negative ? -size : size;
}

std::vector<KeyRange> union_of(std::span<const KeyRange> given) {
  std::vector<KeyRange> sorted(given.begin(), given.end());
  std::ranges::sort(sorted, {}, &KeyRange::low);
  std::vector<KeyRange> ranges;
  for (const KeyRange& range : sorted) {
    if (range.low > range.high) continue;
    if (ranges.empty() || ranges.back().high < range.low) ranges.push_back(range);
    ranges.back().high = std::max(ranges.back().high, range.high);
  }
  return ranges;
}

std::vector<KeyRange> intersection_of(std::span<const KeyRange> left,
                                      std::span<const KeyRange> right) {
  std::vector<KeyRange> ranges;
  while (!left.empty() && !right.empty()) {
    const KeyRange both{std::max(left[0].low, right[0].low), std::min(left[0].high, right[0].high)};
    if (both.low <= both.high) ranges.push_back(both);
    std::span<const KeyRange>& ends_first = left[0].high < right[0].high ? left : right;
    ends_first = ends_first.subspan(1);
  }
  return ranges;
}

}  // namespace

std::int64_t GateColumn::other_key(Word value) const {
  if (kind == Kind::kFloat4)
    return float_key(std::bit_cast<float>(static_cast<std::uint32_t>(value)));
  if (kind == Kind::kFloat8) return float_key(std::bit_cast<double>(value));
  if (kind == Kind::kNumeric) return numeric_key(payload(value));
  return static_cast<std::int64_t>(hash_bytes(value_bytes(layout, value)));
}

bool Gate::Term::admits(const Column& values, Row row) const {
  if (values.is_null(row)) return false;
  const std::int64_t key = column.key_of(values.values[row]);
  const auto range = std::ranges::lower_bound(ranges, key, {}, &KeyRange::high);
  return range != ranges.end() && range->low <= key;
}

void Gate::require(const GateColumn& column, std::span<const KeyRange> ranges) {
  const auto known = std::ranges::find(terms_, column, &Term::column);
  if (known == terms_.end()) return terms_.push_back({column, union_of(ranges)});
  known->ranges = intersection_of(known->ranges, union_of(ranges));
}

}  // namespace weir::engine
