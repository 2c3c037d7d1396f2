// The stored form of a numeric, which pg_upgrade keeps fixed.
//
// Its payload is a series of 16-bit words, which need not be aligned: a header of one or two, then
// digits in base 10,000, the most significant first, with no zero at either end. The header gives
// the sign, the display scale, and the weight, which is the first digit's power of 10,000.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine::numeric {

// The top two bits of the first word tell the forms apart.
inline constexpr unsigned kFormMask = 0xC000;
inline constexpr unsigned kLongNegative = 0x4000;  // the rest is the scale; then comes the weight
inline constexpr unsigned kShort = 0x8000;  // the rest is a sign, 6 bits of scale and 7 of weight
inline constexpr unsigned kNotFinite = 0xC000;
inline constexpr unsigned kInfinity = 0xD000;
inline constexpr unsigned kMinusInfinity = 0xF000;
inline constexpr unsigned kShortNegative = 0x2000;
inline constexpr unsigned kShortScaleShift = 7;
inline constexpr unsigned kShortScaleMask = 0x3F;
inline constexpr unsigned kShortWeightMask = 0x7F;

inline unsigned word_at(std::string_view bytes, std::size_t index) {
  std::uint16_t word = 0;
  std::memcpy(&word, bytes.data() + 2 * index, sizeof word);
  return word;
}

struct Parts {
  enum class Kind : std::uint8_t { kFinite, kInfinite, kNaN };
  Kind kind = Kind::kNaN;
  bool negative = false;
  int scale = 0;
  int weight = 0;
  std::string_view digit_bytes = {};

  [[nodiscard]] std::size_t digits() const { return digit_bytes.size() / 2; }
  [[nodiscard]] unsigned digit(std::size_t index) const { return word_at(digit_bytes, index); }
};

// A payload that is too short for its header reads as NaN.
inline Parts parse(std::string_view bytes) {
  if (bytes.size() < 2) return {};
  const unsigned header = word_at(bytes, 0);
  if (header == kInfinity || header == kMinusInfinity) {
    return {Parts::Kind::kInfinite, header == kMinusInfinity};
  }
  if ((header & kFormMask) == kShort) {
    return {Parts::Kind::kFinite, (header & kShortNegative) != 0,
            static_cast<int>((header >> kShortScaleShift) & kShortScaleMask),
            static_cast<std::int8_t>(header << 1U) >> 1, bytes.substr(2)};
  }
  if ((header & kFormMask) == kNotFinite || bytes.size() < 4) return {};
  return {Parts::Kind::kFinite, (header & kLongNegative) != 0,
          static_cast<int>(header & ~kFormMask), static_cast<std::int16_t>(word_at(bytes, 1)),
          bytes.substr(4)};
}

}  // namespace weir::engine::numeric
