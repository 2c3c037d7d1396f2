// One column of the rows that a BatchBuilder holds.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/batch.h"
#include "engine/value_bytes.h"

namespace weir::engine {

class ColumnBuffer {
 public:
  // Starts with `null_rows` rows.
  ColumnBuffer(Layout layout, std::size_t null_rows)
      : layout_(layout), words_(null_rows, 0), nulls_(null_rows, 1) {}

  // Returns the number of by-reference bytes that it copied.
  std::size_t append(Word value) {
    if (layout_.kind == Layout::Kind::kWord) {
      words_.push_back(value);
      return 0;
    }
    const std::string_view bytes = value_bytes(layout_, value);
    heap_.append(bytes);
    words_.push_back(heap_.size());
    return bytes.size();
  }

  // The same for several values.
  std::size_t append_words(std::span<const Word> words);

  void append_null() {
    if (nulls_.size() < words_.size()) nulls_.resize(words_.size());
    nulls_.push_back(1);
    words_.push_back(heap_.size());
  }

  void truncate(std::size_t rows) noexcept {
    words_.resize(rows);
    nulls_.resize(std::min(rows, nulls_.size()));
    heap_.resize(bytes_before(rows));
  }

  // Drops all rows, and the memory that held them.
  void release() noexcept {
    words_ = std::vector<Word>();
    nulls_ = std::vector<std::uint8_t>();
    std::string().swap(heap_);
  }

  [[nodiscard]] Layout layout() const { return layout_; }

  [[nodiscard]] std::size_t capacity_bytes() const {
    return words_.capacity() * sizeof(Word) + nulls_.capacity() + heap_.capacity();
  }

  [[nodiscard]] bool is_null(std::size_t row) const {
    return row < nulls_.size() && nulls_[row] != 0;
  }

  [[nodiscard]] std::size_t count_nulls(std::size_t begin, std::size_t end) const {
    std::size_t count = 0;
    for (std::size_t row = begin; row < std::min(end, nulls_.size()); ++row) count += nulls_[row];
    return count;
  }

  // The values of a column of words.
  [[nodiscard]] std::span<const Word> words() const { return words_; }

  // A value of a by-reference column, without any header.
  [[nodiscard]] std::string_view bytes(std::size_t row) const {
    const std::size_t start = row == 0 ? 0 : words_[row - 1];
    return {heap_.data() + start, words_[row] - start};
  }

  // The by-reference bytes of all rows before this one.
  [[nodiscard]] std::size_t bytes_before(std::size_t row) const {
    return row == 0 || layout_.kind == Layout::Kind::kWord ? 0 : words_[row - 1];
  }

 private:
  Layout layout_;
  std::vector<Word> words_;          // by row: the value, or where its bytes end in heap_
  std::vector<std::uint8_t> nulls_;  // by row; the rows past its end are not null
  std::string heap_;
};

}  // namespace weir::engine
