#include "engine/kernels/numeric_casts.h"

#include <array>
#include <limits>

#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

constexpr int kMostDecimals = 18;

struct Decimal {
  bool negative;
  std::uint64_t units;  // below 2^63
  int scale;

  [[nodiscard]] std::uint64_t one() const {
    std::uint64_t power = 1;
    for (int i = 0; i < scale; ++i) power *= 10;
    return power;
  }
};

std::optional<Decimal> decimal_of(std::optional<ScaledInteger> value) {
  if (!value || value->scale > kMostDecimals) return std::nullopt;
  const Int128 units = value->units < 0 ? -value->units : value->units;
  if (units > std::numeric_limits<std::int64_t>::max()) return std::nullopt;
  return Decimal{value->units < 0, static_cast<std::uint64_t>(units), value->scale};
}

// If both operands are exact, the quotient is rounded just as the digits would be when read.
std::optional<Word> to_double(Decimal value) {
  if (value.units >> std::numeric_limits<double>::digits != 0) return std::nullopt;
  const double size = static_cast<double>(value.units) / static_cast<double>(value.one());
  return std::bit_cast<Word>(value.negative ? -size : size);
}

// A half is rounded away from zero.
std::optional<Word> to_integer(Decimal value, unsigned bits) {
  const Word size = value.scale == 0 ? value.units : (value.units + value.one() / 2) / value.one();
  if (size >> (bits - 1) != 0) return std::nullopt;
  return value.negative ? 0 - size : size;
}

}  // namespace

std::optional<Word> cast_scaled(ScaledInteger number, Scalar type) {
  const std::optional<Decimal> value = decimal_of(number);
  if (!value) return std::nullopt;
  if (type == Scalar::kDouble) return to_double(*value);
  if (type == Scalar::kInt16) return to_integer(*value, 16);
  return to_integer(*value, type == Scalar::kInt32 ? 32 : 64);
}

std::optional<Word> cast_numeric(Word numeric, Scalar type) {
  const std::optional<ScaledInteger> number = from_numeric(numeric);
  return number ? cast_scaled(*number, type) : std::nullopt;
}

std::optional<Word> numeric_text(Word numeric, Arena& arena) {
  const std::optional<Decimal> value = decimal_of(from_numeric(numeric));
  if (!value) return std::nullopt;
  std::array<char, 24> text{};
  std::size_t start = text.size();
  std::uint64_t rest = value->units;
  for (int digits = 0; rest != 0 || digits <= value->scale; ++digits, rest /= 10) {
    if (digits == value->scale && digits != 0) text[--start] = '.';
    text[--start] = static_cast<char>('0' + rest % 10);
  }
  if (value->negative) text[--start] = '-';
  return value_from_bytes({Layout::Kind::kVarlena}, {&text[start], text.size() - start}, arena);
}

}  // namespace weir::engine
