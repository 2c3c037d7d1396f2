// Turns the fields of COPY into values, a column at a time.
//
// It reports no error. It reads the usual spellings of some types, to the very value that the
// server would, and leaves every other field to the server's input function.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "engine/arena.h"
#include "engine/copy/copy_splitter.h"
#include "engine/scaled_integer.h"
#include "engine/short_text.h"
#include "engine/value_bytes.h"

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
[[gnu::flatten]] ParsedFields parse_each(std::span<const Field> fields, Arena& arena, Parse parse) {
  auto* const values = arena.allocate<Word>(fields.size());
  auto* const nulls = arena.filled<std::uint8_t>(fields.size(), 0);
  auto* const left = arena.filled<std::uint8_t>(fields.size(), 0);
  bool has_nulls = false;
  bool has_left = false;
  for (std::size_t row = 0; row < fields.size(); ++row) {
    const Field field = fields[row];
    if (field.data() == nullptr) {
      values[row] = 0;
      nulls[row] = 1;
      has_nulls = true;
    } else if (const std::optional<Word> value = parse(field)) [[likely]] {
      values[row] = *value;
    } else {
      values[row] = 0;
      left[row] = 1;
      has_left = true;
    }
  }
  return {values, nulls, left, has_nulls, has_left};
}

// Leaves a text that `is_ready` refuses, or that may be too long: a character has a byte at least.
template <typename IsReady>
ParsedFields parse_texts(FieldType type, std::span<const Field> fields, Arena& arena,
                         IsReady is_ready) {
  const auto room_for = [](Field field) {
    return (kVarlenaHeaderBytes + field.size() + 3) / 4 * 4;
  };
  const std::size_t longest = type.limit.value_or(kMaxPayloadBytes);
  std::size_t room = 0;
  for (const Field field : fields) room += room_for(field);
  char* next = arena.allocate<char>(room);
  return parse_each(fields, arena, [&](Field field) -> std::optional<Word> {
    if (field.size() > longest || !is_ready(field)) return std::nullopt;
    char* const place = std::exchange(next, next + room_for(field));
    const auto header = static_cast<std::uint32_t>((kVarlenaHeaderBytes + field.size()) << 2U);
    std::memcpy(place, &header, sizeof header);
    copy_bytes(field, place + sizeof header);
    return to_word(place);
  });
}

ParsedFields leave_all(std::span<const Field> fields, Arena& arena);

// These give nothing if the server would round, cut or refuse the value.
std::optional<Word> fit_numeric(FieldType type, ScaledInteger value, Arena& arena);
std::optional<Word> fit_timestamp(FieldType type, std::int64_t microseconds);

}  // namespace detail
}  // namespace weir::engine
