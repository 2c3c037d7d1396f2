#include "engine/numeric_order.h"

#include <cstdint>

#include "engine/numeric_parts.h"

namespace weir::engine {
namespace {

using numeric::Parts;

enum class Rank : std::uint8_t { kMinusInfinity, kNegative, kZero, kPositive, kInfinity, kNaN };

Rank rank_of(const Parts& number) {
  if (number.kind == Parts::Kind::kNaN) return Rank::kNaN;
  if (number.kind == Parts::Kind::kInfinite)
    return number.negative ? Rank::kMinusInfinity : Rank::kInfinity;
  if (number.digits() == 0) return Rank::kZero;
  return number.negative ? Rank::kNegative : Rank::kPositive;
}

std::weak_ordering compare_magnitudes(const Parts& left, const Parts& right) {
  if (left.weight != right.weight) return left.weight <=> right.weight;
  for (std::size_t at = 0; at < left.digits() && at < right.digits(); ++at) {
    const auto order = left.digit(at) <=> right.digit(at);
    if (std::is_neq(order)) return order;
  }
  return left.digits() <=> right.digits();
}

}  // namespace

std::weak_ordering compare_numeric(std::string_view left, std::string_view right) {
  const Parts a = numeric::parse(left);
  const Parts b = numeric::parse(right);
  const Rank rank = rank_of(a);
  if (rank != rank_of(b) || a.digits() == 0) return rank <=> rank_of(b);
  return rank == Rank::kNegative ? compare_magnitudes(b, a) : compare_magnitudes(a, b);
}

std::uint64_t rough_rank_of_numeric(std::string_view payload) {
  constexpr std::uint64_t kZero = std::uint64_t{1} << 62U;
  const numeric::Parts parts = numeric::parse(payload);
  if (parts.kind == numeric::Parts::Kind::kNaN) return 2 * kZero;
  std::uint64_t size = kZero - 1;
  if (parts.kind == numeric::Parts::Kind::kFinite) {
    size = parts.digits() == 0 ? 0 : parts.weight + 0x8001;
    for (std::size_t i = 0; i < 3; ++i)
      size = size << 14U | (i < parts.digits() ? parts.digit(i) : 0);
  }
  return parts.negative ? kZero - size : kZero + size;
}

}  // namespace weir::engine
