// Lets work that depends only on a row's value be done once for each dictionary code.
#pragma once

#include <cstddef>

#include "engine/arena.h"
#include "engine/batch.h"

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
    for (const Row row : rows_) results[row] = results[first_rows_[code(row)]];
  }

 private:
  [[nodiscard]] std::size_t code(Row row) const {
    return column_.is_null(row) ? column_.dictionary.size() : column_.codes[row];
  }

  Column column_;
  Selection rows_;
  Selection sample_;
  const Row* first_rows_ = nullptr;  // by code
};

}  // namespace weir::engine
