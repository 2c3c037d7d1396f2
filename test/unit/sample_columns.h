// Columns of test data as plain values, and their conversion to and from the engine's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/batch_builder.h"
#include "engine/value_bytes.h"

namespace weir::engine::samples {

inline constexpr Layout kWord{Layout::Kind::kWord};
inline constexpr Layout kVarlena{Layout::Kind::kVarlena};

// A value's bytes, or nothing for a null.
using Cell = std::optional<std::string>;

struct SampleColumn {
  Layout layout;
  std::vector<Cell> cells;
};

inline std::string word_bytes(Word word) { return std::string(value_bytes(kWord, word)); }

inline std::string random_bytes(std::mt19937_64& random, std::size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

// Varies in layout, bit width, trend, number of distinct values and share of nulls.
inline SampleColumn random_column(std::mt19937_64& random, std::size_t rows) {
  const Layout fixed{Layout::Kind::kFixed, static_cast<std::uint16_t>(1 + random() % 20)};
  SampleColumn column{std::vector{kWord, kWord, kVarlena, fixed}[random() % 4], {}};
  const Word mask = random() % 8 == 0 ? 0 : ~Word{0} >> (random() % 64);
  const Word stride = random() % 2 == 0 ? 0 : random() >> (random() % 64);
  const std::size_t longest = 1 + random() % 200;
  Word base = random();
  const auto fresh = [&] {
    if (column.layout == kWord) return word_bytes((base += stride) + (random() & mask));
    return random_bytes(random, column.layout == fixed ? fixed.width : random() % longest);
  };

  std::vector<std::string> pool(random() % 2 == 0 ? 0 : 1 + random() % (1U << (random() % 12)));
  for (std::string& value : pool) value = fresh();
  const unsigned null_percent = std::vector{0U, 0U, 0U, 2U, 50U, 98U, 100U}[random() % 7];
  while (column.cells.size() < rows) {
    if (random() % 100 < null_percent) {
      column.cells.emplace_back();
    } else {
      column.cells.emplace_back(pool.empty() ? fresh() : pool[random() % pool.size()]);
    }
  }
  return column;
}

// A variable-length value gets a one-byte header if that is asked for and it is short enough.
inline Word make_value(Layout layout, const std::string& bytes, bool short_header, Arena& arena) {
  if (layout != kVarlena || !short_header || bytes.size() > 126) {
    return value_from_bytes(layout, bytes, arena);
  }
  char* place = arena.allocate<char>(1 + bytes.size());
  place[0] = static_cast<char>(((bytes.size() + 1) << 1U) | 1U);
  bytes.copy(place + 1, bytes.size());
  return to_word(place);
}

inline void append_rows(BatchBuilder& builder, const std::vector<SampleColumn>& columns,
                        std::size_t begin, std::size_t end) {
  Arena arena;
  for (std::size_t row = begin; row < end; ++row) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (const Cell& cell = columns[i].cells[row]) {
        builder.append(i, make_value(columns[i].layout, *cell, row % 2 == 0, arena));
      } else {
        builder.append_null(i);
      }
    }
    builder.end_row();
    arena.reset();
  }
}

inline BatchBuilder build(const std::vector<SampleColumn>& columns) {
  BatchBuilder builder;
  for (const SampleColumn& column : columns) builder.add_column(column.layout);
  append_rows(builder, columns, 0, columns.front().cells.size());
  return builder;
}

inline std::string encode(const BatchBuilder& builder) {
  std::string bytes;
  builder.encode(0, builder.rows(), bytes);
  return bytes;
}

inline std::vector<Cell> cells_of(const Column& column, Layout layout, std::size_t rows) {
  std::vector<Cell> cells(rows);
  for (Row row = 0; row < rows; ++row) {
    if (!column.is_null(row)) cells[row] = value_bytes(layout, column.values[row]);
  }
  return cells;
}

}  // namespace weir::engine::samples
