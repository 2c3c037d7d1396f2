#include "pg/field_types.h"

#include <algorithm>

#include "pg/compat_copy.h"
#include "pg/offset_change.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "pgtime.h"
}

namespace weir::pg {
namespace {

using Kind = engine::FieldType::Kind;

// Beyond its header, the typmod has the precision above 16 bits, and a signed scale in 11.
engine::FieldType numeric_type(int32 typmod) {
  if (typmod < VARHDRSZ) return {Kind::kNumeric};
  const int scale = (typmod - VARHDRSZ) & 0xFFFF;
  if (scale > engine::ScaledInteger::kMaxInputScale) return {};
  return {Kind::kNumeric, (typmod - VARHDRSZ) >> 16, scale};
}

}  // namespace

engine::FieldType field_type(Oid type, int32 typmod) {
  const auto limit = [&](int32 header) {
    return typmod < header ? std::nullopt : std::optional(typmod - header);
  };
  switch (type) {
    case BOOLOID:
      return {Kind::kBoolean};
    case INT2OID:
      return {Kind::kInt16};
    case INT4OID:
      return {Kind::kInt32};
    case INT8OID:
      return {Kind::kInt64};
    case FLOAT4OID:
      return {Kind::kFloat};
    case FLOAT8OID:
      return {Kind::kDouble};
    case NUMERICOID:
      return numeric_type(typmod);
    case DATEOID:
      return {Kind::kDate};
    case TIMESTAMPOID:
      return {Kind::kTimestamp, limit(0)};
    case TIMESTAMPTZOID:
      return {Kind::kTimestampTz, limit(0)};
    case TEXTOID:
    case VARCHAROID:
      return {Kind::kText, limit(VARHDRSZ)};
    case UUIDOID:
      return {Kind::kUuid};
    default:
      return {};
  }
}

// The server takes the offset from before the first change after the day before, unless a time read
// with either offset reaches that change.
std::optional<int> session_offset_on(int32 day) {
  const pg_time_t midnight =
      (pg_time_t{day} + POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY;
  const pg_time_t from = midnight - SECS_PER_DAY;
  const auto [found, before, after, change] = next_offset_change(session_timezone, from);
  const bool is_steady =
      found == 0 || (found > 0 && change > midnight + SECS_PER_DAY - std::min({before, after, 0L}));
  return is_steady ? std::optional<int>(before) : std::nullopt;
}

bool z_is_utc() { return abbreviates_utc("z"); }

}  // namespace weir::pg
