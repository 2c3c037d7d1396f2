#include "engine/scaled_integer.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/numeric_parts.h"

namespace weir::engine {
namespace {

using UInt128 = unsigned __int128;

constexpr unsigned kBase = 10000;
constexpr int kDecimalsPerDigit = 4;

constexpr int kMaxDecimals = 38;  // any number of this many digits fits
constexpr auto kPowersOfTen = [] {
  std::array<UInt128, kMaxDecimals + 1> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

UInt128 magnitude(Int128 value) {
  return value < 0 ? 0 - static_cast<UInt128>(value) : static_cast<UInt128>(value);
}

Int128 with_sign(UInt128 size, bool negative) {
  return static_cast<Int128>(negative ? 0 - size : size);
}

// Appends zeros to a number, unless that would make it too long.
bool shift_left(Int128& units, int decimals) {
  if (decimals == 0) return true;
  if (decimals > kMaxDecimals || magnitude(units) >= kPowersOfTen[kMaxDecimals - decimals]) {
    return false;
  }
  units *= static_cast<Int128>(kPowersOfTen[decimals]);
  return true;
}

// A magnitude in base 10,000, with its digits aligned at the decimal point.
class Digits {
 public:
  Digits(UInt128 size, int scale) {
    if (size == 0) return;
    if (const int odd = scale % kDecimalsPerDigit; odd != 0) {
      const UInt128 rest = size / kPowersOfTen[odd];
      prepend((size - rest * kPowersOfTen[odd]) * kPowersOfTen[kDecimalsPerDigit - odd]);
      size = rest;
    }
    // Dividing 128 bits is slow, so it is done once for four digits.
    while (size >> 64U != 0) {
      const UInt128 rest = size / kPowersOfTen[16];
      auto low = static_cast<std::uint64_t>(size - rest * kPowersOfTen[16]);
      for (int i = 0; i < 4; ++i, low /= kBase) prepend(low % kBase);
      size = rest;
    }
    for (auto low = static_cast<std::uint64_t>(size); low != 0; low /= kBase) prepend(low % kBase);
    weight_ = end_ - begin_ - 1 - (scale + kDecimalsPerDigit - 1) / kDecimalsPerDigit;
    while (digits_[end_ - 1] == 0) --end_;
  }

  [[nodiscard]] int weight() const { return weight_; }
  [[nodiscard]] unsigned first() const { return begin_ == end_ ? 0 : digits_[begin_]; }
  [[nodiscard]] std::span<const std::uint16_t> all() const {
    return std::span(digits_).subspan(begin_, end_ - begin_);
  }

 private:
  static constexpr int kCapacity = 11;  // 39 decimals, and 3 more to fill the last digit

  void prepend(UInt128 digit) { digits_[--begin_] = static_cast<std::uint16_t>(digit); }

  std::array<std::uint16_t, kCapacity> digits_{};
  int begin_ = kCapacity;
  int end_ = kCapacity;
  int weight_ = 0;
};

// The server aims at 16 significant decimals, from a guess at the quotient's weight that goes by
// the first digits alone and errs low.
int quotient_scale(ScaledInteger dividend, std::int64_t divisor) {
  const Digits above(magnitude(dividend.units), dividend.scale);
  const Digits below(divisor, 0);
  const int weight = above.weight() - below.weight() - (above.first() > below.first() ? 0 : 1);
  return std::max(16 - weight * kDecimalsPerDigit, dividend.scale);
}

}  // namespace

std::optional<ScaledInteger> from_numeric(Word numeric) {
  const numeric::Parts parts = numeric::parse(payload(numeric));
  if (parts.kind != numeric::Parts::Kind::kFinite) return std::nullopt;
  const int scale = parts.scale;
  const auto digits = static_cast<int>(parts.digits());
  if (scale > ScaledInteger::kMaxInputScale || digits * kDecimalsPerDigit > kMaxDecimals) {
    return std::nullopt;
  }
  if (digits == 0) return ScaledInteger{0, scale};

  // The last digit may reach up to three decimals past the scale, and is zero there.
  const int shift = (parts.weight - digits + 1) * kDecimalsPerDigit + scale;
  if (shift <= -kDecimalsPerDigit) return std::nullopt;
  const int excess = std::max(-shift, 0);
  UInt128 size = 0;
  for (int i = 0; i + 1 < digits; ++i) size = size * kBase + parts.digit(i);
  size = size * kPowersOfTen[kDecimalsPerDigit - excess] +
         parts.digit(digits - 1) / static_cast<unsigned>(kPowersOfTen[excess]);

  Int128 units = with_sign(size, parts.negative);
  if (!shift_left(units, shift + excess)) return std::nullopt;
  return ScaledInteger{units, scale};
}

Word to_numeric(ScaledInteger value, Arena& arena) {
  const Digits digits(magnitude(value.units), value.scale);
  const auto scale = static_cast<unsigned>(value.scale);
  const auto weight = static_cast<unsigned>(digits.weight());
  // At such a scale, the weight of any 128-bit number fits the short form too.
  const bool is_short = scale <= numeric::kShortScaleMask;

  const std::size_t words = (is_short ? 3 : 4) + digits.all().size();
  auto* const numeric = arena.allocate<std::uint16_t>(words);
  const auto length = static_cast<std::uint32_t>(2 * words) << 2U;
  std::memcpy(numeric, &length, sizeof length);
  std::uint16_t* next = numeric + 2;
  if (is_short) {
    *next++ = numeric::kShort | (value.units < 0 ? numeric::kShortNegative : 0) |
              (scale << numeric::kShortScaleShift) | (weight & numeric::kShortWeightMask);
  } else {
    *next++ = (value.units < 0 ? numeric::kLongNegative : 0) | scale;
    *next++ = weight;
  }
  std::ranges::copy(digits.all(), next);
  return to_word(numeric);
}

std::optional<ScaledInteger> add_scaled(ScaledInteger a, ScaledInteger b) {
  ScaledInteger sum{0, std::max(a.scale, b.scale)};
  if (!shift_left(a.units, sum.scale - a.scale) || !shift_left(b.units, sum.scale - b.scale) ||
      __builtin_add_overflow(a.units, b.units, &sum.units)) {
    return std::nullopt;
  }
  return sum;
}

ScaledInteger divide_as_numeric(ScaledInteger dividend, std::int64_t divisor) {
  const int scale = quotient_scale(dividend, divisor);
  const auto below = static_cast<UInt128>(divisor);
  UInt128 quotient = magnitude(dividend.units) / below;
  UInt128 remainder = magnitude(dividend.units) - quotient * below;
  // Long division, by as many decimals as a remainder has room for. The quotient cannot overflow,
  // since the scale grows only as far as gives it some 20 digits.
  for (int missing = scale - dividend.scale; missing > 0;) {
    const int decimals = std::min(missing, 19);
    remainder *= kPowersOfTen[decimals];
    const UInt128 next = remainder / below;
    quotient = quotient * kPowersOfTen[decimals] + next;
    remainder -= next * below;
    missing -= decimals;
  }
  if (2 * remainder >= below) ++quotient;  // a half goes away from zero
  return {with_sign(quotient, dividend.units < 0), scale};
}

void save_int128(Int128 value, ByteWriter& out) {
  UInt128 bits = (static_cast<UInt128>(value) << 1U) ^ (value < 0 ? ~UInt128{0} : 0);
  for (; bits >> 64U != 0; bits >>= 7U) out.fixed(static_cast<std::uint8_t>(bits | 0x80U));
  out.varint(static_cast<std::uint64_t>(bits));
}

Int128 load_int128(ByteReader& in) {
  UInt128 bits = 0;
  for (unsigned shift = 0; shift < 128; shift += 7) {
    const UInt128 byte = in.fixed<std::uint8_t>();
    if (byte << shift >> shift != byte) break;
    bits |= (byte & 0x7FU) << shift;
    if (byte < 0x80) return static_cast<Int128>((bits >> 1U) ^ (0 - (bits & 1U)));
  }
  throw CorruptData("a number is too long");
}

}  // namespace weir::engine
