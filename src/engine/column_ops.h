// Columns made from other columns. Only words are copied: a by-reference value stays where it is.
#pragma once

#include <span>

#include "engine/arena.h"
#include "engine/batch.h"

namespace weir::engine {

// The column without its first rows.
inline Column from_row(Column column, Row first) {
  column.values += first;
  if (column.nulls != nullptr) column.nulls += first;
  if (column.codes != nullptr) column.codes += first;
  return column;
}

// Row i of the result is rows[i], which may be in any order and repeat. Keeps any dictionary.
Column gather(const Column& column, std::span<const Row> rows, Arena& arena);

// The same for each column that the batch has, and for its weights.
Batch repeat_rows(const Batch& batch, std::span<const Row> rows, Arena& arena);

// The first lengths[i] rows of each parts[i], one after another.
Column concatenate(std::span<const Column> parts, std::span<const Row> lengths, Arena& arena);

// The same value in every row. Unless it is null, the column offers a dictionary of one entry.
Column constant_column(Word value, bool is_null, Row rows, Arena& arena);

}  // namespace weir::engine
