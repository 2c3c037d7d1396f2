// Gathers rows, a value at a time, and writes runs of them as stored batches (see batch_format.h).
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/batch.h"
#include "engine/column_buffer.h"

namespace weir::engine {

// If a method throws, truncate() to rows() or fewer makes the builder whole again.
class BatchBuilder {
 public:
  // Returns the new column's index. The rows so far are null in it.
  std::size_t add_column(Layout layout);
  [[nodiscard]] std::size_t columns() const { return columns_.size(); }

  // The bytes of a by-reference value are copied.
  void append(std::size_t column, Word value) {
    if (const std::size_t copied = columns_[column].append(value)) value_bytes_ += copied;
  }
  void append_null(std::size_t column) { columns_[column].append_null(); }

  // To be called once every column has been given one value.
  void end_row() { ++rows_; }

  // The same for several rows, a column at a time.
  void append_words(std::size_t column, std::span<const Word> words) {
    value_bytes_ += columns_[column].append_words(words);
  }
  void end_rows(std::size_t count) { rows_ += count; }

  // May exceed kBatchRows.
  [[nodiscard]] std::size_t rows() const { return rows_; }

  // The memory that the rows take.
  [[nodiscard]] std::size_t bytes() const {
    return rows_ * columns_.size() * sizeof(Word) + value_bytes_;
  }

  // Keeps the first `rows` rows, and drops the others and any half-appended one. With no rows left,
  // large buffers are freed.
  void truncate(std::size_t rows) noexcept;

  // The end of the longest run of rows from `begin` whose by-reference bytes fit `max_bytes`. It
  // has at least one row and at most kBatchRows, and stops at `end`, which must be past `begin`.
  [[nodiscard]] std::size_t slice_end(std::size_t begin, std::size_t end,
                                      std::size_t max_bytes) const;

  // Appends rows `begin` to `end` - 1, at most kBatchRows of them, as one stored batch.
  void encode(std::size_t begin, std::size_t end, std::string& out) const;

 private:
  std::size_t rows_ = 0;
  std::vector<ColumnBuffer> columns_;
  std::size_t value_bytes_ = 0;  // of all by-reference values
};

}  // namespace weir::engine
