// The binary format.

#include <algorithm>

#include "engine/big_endian.h"
#include "engine/copy/field_parser.h"
#include "engine/numeric_parts.h"
#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

using Kind = FieldType::Kind;
using Parsed = std::optional<Word>;

// The server takes every date within this many days of the year 2000.
constexpr std::int64_t kSafeDays = 2'000'000;

template <typename Integer>
Parsed integer(Field field) {
  if (field.size() != sizeof(Integer)) return std::nullopt;
  return static_cast<std::int64_t>(big_endian<Integer>(field.data()));
}

bool is_within(Parsed value, std::int64_t bound) {
  return value && static_cast<std::int64_t>(*value) > -bound &&
         static_cast<std::int64_t>(*value) < bound;
}

// Words of 16 bits: a count of digits, the first digit's power of 10,000, the sign, the scale, and
// the digits.
std::optional<ScaledInteger> decimal(Field field) {
  constexpr std::size_t kHeaderWords = 4;
  constexpr int kMostDigits = 7;
  const auto word = [&](std::size_t i) { return big_endian<std::uint16_t>(field.data() + 2 * i); };
  if (field.size() < 2 * kHeaderWords || field.size() != 2 * (kHeaderWords + word(0)))
    return std::nullopt;
  const int digits = word(0);
  const int weight = static_cast<std::int16_t>(word(1));
  const int scale = word(3);
  const int decimals = (scale + 3) / 4;  // in digits
  const int places = weight + 1 + decimals;
  if ((word(2) & ~numeric::kLongNegative) != 0 || places < digits || places > kMostDigits ||
      decimals > kMostDigits) {
    return std::nullopt;
  }
  Int128 units = 0;
  for (int i = 0; i < places; ++i) {
    const int digit = i < digits ? word(kHeaderWords + i) : 0;
    if (digit >= 10'000) return std::nullopt;
    units = units * 10'000 + digit;
  }
  for (int extra = 4 * decimals - scale; extra > 0; --extra) {
    if (units % 10 != 0) return std::nullopt;
    units /= 10;
  }
  return ScaledInteger{word(2) == 0 ? units : -units, scale};
}

// A text is in the client's encoding, and only ASCII is the same in all.
bool is_ascii(Field field) {
  return std::ranges::all_of(field, [](char byte) { return static_cast<signed char>(byte) > 0; });
}

}  // namespace

ParsedFields parse_binary_fields(FieldType type, std::span<const Field> fields, Arena& arena) {
  const auto each = [&](auto parse) { return detail::parse_each(fields, arena, parse); };
  switch (type.kind) {
    case Kind::kBoolean:
      return each([](Field field) { return field.size() == 1 ? Parsed(field[0] != 0) : Parsed(); });
    case Kind::kInt16:
      return each([](Field field) { return integer<std::int16_t>(field); });
    case Kind::kInt32:
    case Kind::kFloat:
      return each([](Field field) { return integer<std::int32_t>(field); });
    case Kind::kInt64:
    case Kind::kDouble:
      return each([](Field field) { return integer<std::int64_t>(field); });
    case Kind::kNumeric:
      return each([&](Field field) {
        const std::optional<ScaledInteger> value = decimal(field);
        return value ? detail::fit_numeric(type, *value, arena) : Parsed();
      });
    case Kind::kDate:
      return each([](Field field) {
        const Parsed day = integer<std::int32_t>(field);
        return is_within(day, kSafeDays) ? day : Parsed();
      });
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      return each([&](Field field) {
        const Parsed time = integer<std::int64_t>(field);
        return is_within(time, kSafeDays * detail::kMicrosecondsPerDay)
                   ? detail::fit_timestamp(type, static_cast<std::int64_t>(*time))
                   : Parsed();
      });
    case Kind::kText:
      return detail::parse_texts(type, fields, arena, is_ascii);
    case Kind::kUuid:
      return each([&](Field field) {
        return field.size() == 16 ? value_from_bytes({Layout::Kind::kFixed}, field, arena)
                                  : Parsed();
      });
    case Kind::kOther:
      break;
  }
  return detail::leave_all(fields, arena);
}

}  // namespace weir::engine
