// Turns the fields of COPY into values, a column at a time.
//
// It reports no error. It reads the usual spellings of some types, to the very value that the
// server would, and leaves every other field to the server's input function.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "engine/arena.h"
#include "engine/copy_splitter.h"
#include "engine/scaled_integer.h"

namespace weir::engine {

struct FieldType {
  enum class Kind : std::uint8_t {
    kOther,
    kBoolean,
    kInt16,
    kInt32,
    kInt64,
    kFloat,
    kDouble,
    kNumeric,
    kDate,
    kTimestamp,
    kTimestampTz,
    kText,
    kUuid,
  };
  Kind kind = Kind::kOther;

  // What the column declares: the most characters of a text, digits of a numeric, or decimals of a
  // second. A numeric then has a scale too, which is not negative.
  std::optional<int> limit = {};
  int scale = 0;
};

// How a time without a numeric offset is read.
struct FieldZone {
  // The seconds east of UTC throughout a local day, which counts from 2000-01-01. Nothing if the
  // offset changes on that day or near it.
  std::function<std::optional<int>(std::int32_t day)> offset_on;
  bool z_is_utc = true;
};

// Arrays by row.
struct ParsedFields {
  Word* values = nullptr;
  std::uint8_t* nulls = nullptr;
  std::uint8_t* left = nullptr;  // whether it is left to the server, as even a null of kOther is

  bool has_nulls = false;
  bool has_left = false;
};

ParsedFields parse_text_fields(FieldType type, std::span<const Field> fields, const FieldZone& zone,
                               Arena& arena);
ParsedFields parse_binary_fields(FieldType type, std::span<const Field> fields, Arena& arena);

// The rest is what those two share.
namespace detail {

inline constexpr std::int64_t kMicrosecondsPerDay = 86'400'000'000;

// `parse` gives nothing for a field that it leaves.
template <typename Parse>
ParsedFields parse_each(std::span<const Field> fields, Arena& arena, Parse parse) {
  auto* const values = arena.allocate<Word>(fields.size());
  auto* const nulls = arena.filled<std::uint8_t>(fields.size(), 0);
  auto* const left = arena.filled<std::uint8_t>(fields.size(), 0);
  bool has_nulls = false;
  bool has_left = false;
  for (std::size_t row = 0; row < fields.size(); ++row) {
    const Field field = fields[row];
    const std::optional<Word> value = field.data() == nullptr ? std::nullopt : parse(field);
    values[row] = value.value_or(0);
    if (value) [[likely]]
      continue;
    (field.data() == nullptr ? nulls : left)[row] = 1;
    (field.data() == nullptr ? has_nulls : has_left) = true;
  }
  return {values, nulls, left, has_nulls, has_left};
}

ParsedFields leave_all(std::span<const Field> fields, Arena& arena);

// These give nothing if the server would round, cut or refuse the value.
std::optional<Word> fit_numeric(FieldType type, ScaledInteger value, Arena& arena);
std::optional<Word> fit_timestamp(FieldType type, std::int64_t microseconds);
std::optional<Word> fit_text(FieldType type, Field field, Arena& arena);

}  // namespace detail
}  // namespace weir::engine
