// Loops over the rows of a selection, and ways to narrow one.
#pragma once

#include "engine/arena.h"
#include "engine/batch.h"

namespace weir::engine {

// A dense selection gets a counted loop, which the compiler can vectorize.
template <typename Visit>
void for_each_row(Selection rows, Visit visit) {
  if (is_dense(rows)) {
    for (std::size_t row = 0; row < rows.size(); ++row) visit(row);
  } else {
    for (const std::size_t row : rows) visit(row);
  }
}

// Writes the rows that pass the test to `out`, which has room for all of them and may be where
// `rows` is. There is no branch on the outcome to mispredict.
template <typename Test>
Selection keep_rows(Selection rows, Row* out, Test test) {
  std::size_t kept = 0;
  for (const Row row : rows) {
    const bool passes = test(row);
    out[kept] = row;
    kept += passes ? 1 : 0;
  }
  return {out, kept};
}

template <typename Test>
Selection keep_rows(Selection rows, Arena& arena, Test test) {
  return keep_rows(rows, arena.allocate<Row>(rows.size()), test);
}

inline Selection non_null_rows(const Column& column, Selection rows, Arena& arena) {
  if (column.nulls == nullptr) return rows;
  return keep_rows(rows, arena, [&](Row row) { return column.nulls[row] == 0; });
}

inline Selection true_rows(const Column& booleans, Selection rows, Arena& arena) {
  return keep_rows(non_null_rows(booleans, rows, arena), arena,
                   [&](Row row) { return booleans.values[row] != 0; });
}

// The rows that are not in `subset`, written as by keep_rows().
inline Selection other_rows(Selection rows, Selection subset, Row* out) {
  if (subset.empty()) return rows;
  std::size_t next = 0;
  return keep_rows(rows, out, [&](Row row) {
    const bool in_subset = next < subset.size() && subset[next] == row;
    next += in_subset ? 1 : 0;
    return !in_subset;
  });
}

}  // namespace weir::engine
