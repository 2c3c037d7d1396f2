// A numeric is a series of 16-bit words, which need not be aligned: a header, then digits in base
// 10000 with no zeros at either end. The weight is the power of 10000 that the first digit counts.
// pg_upgrade keeps the format fixed. By the top two bits of the first word, the header is:
//
//   00, 01  positive or negative; the weight is the second word
//   10      bit 13 is the sign, and the low seven bits are the weight, in two's complement
//   11      0xC000 NaN, 0xD000 Infinity, 0xF000 -Infinity
#include "engine/numeric_order.h"

#include <cstdint>
#include <cstring>

namespace weir::engine {
namespace {

enum class Rank : std::uint8_t { kMinusInfinity, kNegative, kZero, kPositive, kInfinity, kNaN };

struct Number {
  Rank rank;
  int weight = 0;
  std::string_view digits = {};
};

std::uint16_t word_at(std::string_view bytes, std::size_t offset) {
  std::uint16_t word = 0;
  std::memcpy(&word, bytes.data() + offset, sizeof word);
  return word;
}

Number finite(bool negative, int weight, std::string_view digits) {
  if (digits.empty()) return {Rank::kZero};
  return {negative ? Rank::kNegative : Rank::kPositive, weight, digits};
}

Number parse(std::string_view bytes) {
  const unsigned header = word_at(bytes, 0);
  if (header < 0x8000) {
    return finite(header >= 0x4000, static_cast<std::int16_t>(word_at(bytes, 2)), bytes.substr(4));
  }
  if (header < 0xC000) {
    const int weight = static_cast<int>(header & 0x3FU) - static_cast<int>(header & 0x40U);
    return finite((header & 0x2000U) != 0, weight, bytes.substr(2));
  }
  if (header == 0xD000) return {Rank::kInfinity};
  return {header == 0xF000 ? Rank::kMinusInfinity : Rank::kNaN};
}

std::weak_ordering compare_magnitudes(const Number& left, const Number& right) {
  if (left.weight != right.weight) return left.weight <=> right.weight;
  for (std::size_t at = 0; at < left.digits.size() && at < right.digits.size(); at += 2) {
    const auto order = word_at(left.digits, at) <=> word_at(right.digits, at);
    if (std::is_neq(order)) return order;
  }
  return left.digits.size() <=> right.digits.size();
}

}  // namespace

std::weak_ordering compare_numeric(std::string_view left, std::string_view right) {
  const Number a = parse(left);
  const Number b = parse(right);
  if (a.rank != b.rank) return a.rank <=> b.rank;
  return a.rank == Rank::kNegative ? compare_magnitudes(b, a) : compare_magnitudes(a, b);
}

}  // namespace weir::engine
