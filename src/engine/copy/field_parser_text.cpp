// The text and CSV formats. No spelling that is read here has spaces around it or a plus sign.

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "engine/copy/field_parser.h"
#include "engine/iso_time.h"
#include "engine/short_text.h"

namespace weir::engine {
namespace {

using Kind = FieldType::Kind;
using Parsed = std::optional<Word>;

// Above 9 if it is no digit.
unsigned digit_of(char character) { return static_cast<unsigned char>(character) - unsigned{'0'}; }

bool take_minus(Field& field) {
  const bool is_negative = field.starts_with('-');
  field.remove_prefix(is_negative ? 1 : 0);
  return is_negative;
}

Parsed boolean(Field field) {
  if (field == "t" || field == "1" || field == "true" || field == "TRUE" || field == "True")
    return 1;
  if (field == "f" || field == "0" || field == "false" || field == "FALSE" || field == "False")
    return 0;
  return std::nullopt;
}

template <typename Integer>
Parsed integer(Field field) {
  const bool is_negative = take_minus(field);
  const std::uint64_t magnitude = read_digits(field);
  if (magnitude > std::uint64_t{std::numeric_limits<Integer>::max()}) return std::nullopt;
  return is_negative ? -magnitude : magnitude;
}

template <typename Float, typename Bits>
Parsed floating(Field field) {
  Field unsigned_part = field;
  take_minus(unsigned_part);
  if (unsigned_part.empty() || digit_of(unsigned_part.front()) > 9) return std::nullopt;
  Float value = 0;
  const auto [end, error] = std::from_chars(field.begin(), field.end(), value);
  if (error != std::errc() || end != field.end() || (value != 0 && !std::isnormal(value)))
    return std::nullopt;
  return static_cast<std::int64_t>(std::bit_cast<Bits>(value));
}

std::optional<ScaledInteger> decimal(Field field) {
  const bool is_negative = take_minus(field);
  if (field.empty() || field == "." || field.size() > ScaledInteger::kMaxInputScale)
    return std::nullopt;
  const std::size_t point = std::min(field.find('.'), field.size());
  Int128 units = 0;
  for (std::size_t i = 0; i < field.size(); ++i) {
    if (i == point) continue;
    if (digit_of(field[i]) > 9) return std::nullopt;
    units = units * 10 + digit_of(field[i]);
  }
  return ScaledInteger{is_negative ? -units : units,
                       static_cast<int>(field.size() - std::min(point + 1, field.size()))};
}

Parsed uuid(Field field, Arena& arena) {
  constexpr std::array<std::size_t, 16> kPairs{0,  2,  4,  6,  9,  11, 14, 16,
                                               19, 21, 24, 26, 28, 30, 32, 34};
  if (field.size() != 36 || field[8] != '-' || field[13] != '-' || field[18] != '-' ||
      field[23] != '-') {
    return std::nullopt;
  }
  auto* const bytes = arena.allocate<std::uint8_t>(kPairs.size());
  for (std::size_t i = 0; i < kPairs.size(); ++i) {
    const char* pair = field.data() + kPairs[i];
    if (std::from_chars(pair, pair + 2, bytes[i], 16).ptr != pair + 2) return std::nullopt;
  }
  return to_word(bytes);
}

ParsedFields timestamps(FieldType type, std::span<const Field> fields, const FieldZone& zone,
                        Arena& arena) {
  IsoTimeReader reader(zone.z_is_utc);
  std::optional<std::int32_t> known_day;
  std::optional<int> known_offset;
  return detail::parse_each(fields, arena, [&](Field field) -> Parsed {
    if (!reader.read(field)) return std::nullopt;
    const std::int32_t day = reader.day();
    int offset = 0;
    if (type.kind == Kind::kTimestampTz && reader.has_offset()) {
      offset = reader.offset();
    } else if (type.kind == Kind::kTimestampTz) {
      if (std::exchange(known_day, day) != day) known_offset = zone.offset_on(day);
      if (!known_offset) return std::nullopt;
      offset = *known_offset;
    }
    const std::int64_t value = day * detail::kMicrosecondsPerDay + reader.microseconds() -
                               offset * std::int64_t{1'000'000};
    if (type.limit && !detail::fit_timestamp(type, value)) return std::nullopt;
    return value;
  });
}

}  // namespace

ParsedFields parse_text_fields(FieldType type, std::span<const Field> fields, const FieldZone& zone,
                               Arena& arena) {
  const auto each = [&](auto parse) { return detail::parse_each(fields, arena, parse); };
  switch (type.kind) {
    case Kind::kBoolean:
      return each([](Field field) { return boolean(field); });
    case Kind::kInt16:
      return each([](Field field) { return integer<std::int16_t>(field); });
    case Kind::kInt32:
      return each([](Field field) { return integer<std::int32_t>(field); });
    case Kind::kInt64:
      return each([](Field field) { return integer<std::int64_t>(field); });
    case Kind::kFloat:
      return each([](Field field) { return floating<float, std::int32_t>(field); });
    case Kind::kDouble:
      return each([](Field field) { return floating<double, std::int64_t>(field); });
    case Kind::kNumeric:
      return each([&](Field field) {
        const std::optional<ScaledInteger> value = decimal(field);
        return value ? detail::fit_numeric(type, *value, arena) : Parsed();
      });
    case Kind::kDate:
      return each([](Field field) {
        const std::optional<std::int32_t> day = read_iso_date(field);
        return day ? Parsed(std::int64_t{*day}) : Parsed();
      });
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      return timestamps(type, fields, zone, arena);
    case Kind::kText:
      return detail::parse_texts(type, fields, arena, [](Field) { return true; });
    case Kind::kUuid:
      return each([&](Field field) { return uuid(field, arena); });
    case Kind::kOther:
      break;
  }
  return detail::leave_all(fields, arena);
}

}  // namespace weir::engine
