// Lets work that depends only on a row's value be done once for each dictionary code.
#pragma once

#include <cstddef>

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/selection.h"

namespace weir::engine {

class CodeSample {
 public:
  // Nulls count as one more code. If the column offers no dictionary, or one so large that it would
  // not pay, the sample is all of the rows.
  CodeSample(const Column& column, Selection rows, Arena& arena);

  // The first of the rows to have each code.
  [[nodiscard]] Selection rows() const { return sample_; }

  // Given results for rows() in an array indexed by row, copies them to all of the other rows.
  template <typename T>
  void spread(T* results) const {
    if (sample_.size() == rows_.size()) return;
    T* by_code = arena_.allocate<T>(column_.dictionary.size() + 1);
    with_codes([&](auto code) {
      for (const Row row : sample_) by_code[code(row)] = results[row];
      for_each_row(rows_, [=](std::size_t row) { results[row] = by_code[code(row)]; });
    });
  }

 private:
  // Gives `loop` a function from a row to its code.
  template <typename Loop>
  void with_codes(Loop loop) const {
    if (column_.nulls == nullptr)
      return loop([codes = column_.codes](std::size_t row) { return codes[row]; });
    loop([column = column_](std::size_t row) -> std::size_t {
      return column.nulls[row] != 0 ? column.dictionary.size() : column.codes[row];
    });
  }

  Column column_;
  Selection rows_;
  Selection sample_;
  Arena& arena_;
};

}  // namespace weir::engine
