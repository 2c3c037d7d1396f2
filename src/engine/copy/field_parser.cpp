#include "engine/copy/field_parser.h"

namespace weir::engine::detail {

ParsedFields leave_all(std::span<const Field> fields, Arena& arena) {
  ParsedFields parsed = parse_each(fields, arena, [](Field) { return std::optional<Word>(); });
  std::fill_n(parsed.left, fields.size(), 1);
  parsed.has_left = true;
  return parsed;
}

std::optional<Word> fit_numeric(FieldType type, ScaledInteger value, Arena& arena) {
  if (!type.limit) return to_numeric(value, arena);
  if (value.scale > type.scale || type.scale > ScaledInteger::kMaxInputScale) return std::nullopt;
  const std::optional<ScaledInteger> padded = add_scaled(value, {0, type.scale});
  if (!padded) return std::nullopt;
  const Int128 magnitude = padded->units < 0 ? -padded->units : padded->units;
  Int128 bound = 1;
  for (int i = 0; i < std::min(*type.limit, ScaledInteger::kMaxInputScale); ++i) bound *= 10;
  if (magnitude >= bound) return std::nullopt;
  return to_numeric(*padded, arena);
}

std::optional<Word> fit_timestamp(FieldType type, std::int64_t microseconds) {
  if (type.limit) {
    std::int64_t unit = 1;
    for (int decimals = *type.limit; decimals < 6; ++decimals) unit *= 10;
    if (microseconds % unit != 0) return std::nullopt;
  }
  return microseconds;
}

}  // namespace weir::engine::detail
