// The data that operators pass to each other: columns of 64-bit words, a selection of the rows
// that count, and a weight for each row. None of these types owns memory.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8,
              "pg_weir needs a 64-bit little-endian machine");

// One value, laid out as the server lays out a Datum, so that kernels and the fallback to the
// server's functions share columns without conversion. Integers, booleans and times are
// sign-extended; a double is its bits; a float is its bits, sign-extended from 32; anything else is
// a pointer.
using Word = std::uint64_t;

// A row's place in its batch.
using Row = std::uint32_t;
inline constexpr Row kBatchRows = 4096;

// How many times a row arrives (positive) or leaves (negative).
using Weight = std::int64_t;

// The dense number of a group, from 0.
using GroupId = std::uint32_t;
inline constexpr GroupId kNoGroup = ~GroupId{0};

// Rows in ascending order, each once.
using Selection = std::span<const Row>;

// The rows 0 to count - 1, for count <= kBatchRows.
Selection all_rows(Row count);

inline bool is_dense(Selection rows) { return rows.empty() || rows.back() + 1 == rows.size(); }

// How the words of a column are to be read.
struct Layout {
  enum class Kind : std::uint8_t {
    kWord,     // the word is the value
    kFixed,    // it points to `width` bytes
    kVarlena,  // it points to a length header and a payload; see payload()
  };
  Kind kind = Kind::kWord;
  std::uint16_t width = 0;

  bool operator==(const Layout&) const = default;
};

// Arrays are indexed by row. They are readable for all rows of the batch, but hold a meaningful
// value only for selected rows that are not null.
struct Column {
  const Word* values = nullptr;
  const std::uint8_t* nulls = nullptr;  // 1 or 0 for each row; absent if no row is null

  // A shortcut that some columns offer: values[row] == dictionary[codes[row]] where not null.
  const std::uint16_t* codes = nullptr;
  std::span<const Word> dictionary = {};

  [[nodiscard]] bool is_null(Row row) const { return nulls != nullptr && nulls[row] != 0; }
};

struct Batch {
  Row rows = 0;  // the length of every column, at most kBatchRows
  std::span<Column> columns = {};
  Selection selection = {};
  const Weight* weights = nullptr;  // by row; absent if every row has weight +1
};

inline Word to_word(const void* pointer) { return std::bit_cast<Word>(pointer); }
inline const char* to_pointer(Word word) { return std::bit_cast<const char*>(word); }

// The bytes of a variable-length value. Its header counts itself, and is either one byte with the
// low bit set or four bytes with the two low bits clear. It is never compressed or out of line.
inline std::string_view payload(Word value) {
  const char* start = to_pointer(value);
  const auto first = static_cast<std::uint8_t>(*start);
  if ((first & 1U) != 0) return {start + 1, (first >> 1U) - std::size_t{1}};
  std::uint32_t header = 0;
  std::memcpy(&header, start, sizeof header);
  return {start + sizeof header, (header >> 2U) - sizeof header};
}

}  // namespace weir::engine
