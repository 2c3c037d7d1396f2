// The rows of a partition that a pattern still needs, as images, by their positions.
//
// They are added at the end and dropped from the front. The latest are saved with the partition's
// state, and the others in pages, each of which is written once and read only when it is needed.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "engine/aggregates/tree_node.h"
#include "engine/patterns/trail.h"

namespace weir::engine {

class HeldRows {
 public:
  [[nodiscard]] Position first() const { return first_; }
  [[nodiscard]] Position end() const { return loaded_ + std::ssize(ends_); }

  // Of the rows in memory, and of all.
  [[nodiscard]] std::size_t bytes() const {
    return images_.capacity() + ends_.capacity() * sizeof(ends_[0]);
  }
  [[nodiscard]] std::size_t total_bytes() const;

  // For the latest rows.
  [[gnu::always_inline]] void prefetch() const {
    __builtin_prefetch(images_.data() + images_.size());
    __builtin_prefetch(images_.data());
    __builtin_prefetch(ends_.data() + ends_.size());
  }

  // It is good until the next call. Without pages, `store` may be null.
  std::string_view at(Position row, NodeStore* store) {
    if (row < loaded_) read_pages(row, *store);
    const auto i = static_cast<std::size_t>(row - loaded_);
    return {images_.data() + start_of(i), ends_[i] - start_of(i)};
  }

  // At the end; or, to move later rows up, at a place that has not been saved in a page.
  void append(std::string_view image) {
    images_.append(image);
    ends_.push_back(images_.size());
  }
  void insert(Position row, std::string_view image);

  void drop_before(Position row);

  void erase_dropped_pages(NodeStore& store);

  // Rows from `settled` on stay out of pages.
  void save(ByteWriter& out, NodeStore& store, Position settled);
  void load(ByteReader& in);

 private:
  struct Page {
    std::int64_t id = 0;
    Position begin = 0;
    Position end = 0;
    std::size_t bytes = 0;
  };

  [[nodiscard]] std::size_t start_of(std::size_t i) const { return i == 0 ? 0 : ends_[i - 1]; }
  [[nodiscard]] Position unpaged() const {
    return pages_.empty() ? first_ : std::max(first_, pages_.back().end);
  }
  void write_rows(Position begin, Position end, ByteWriter& out);
  void read_pages(Position from, NodeStore& store);

  Position first_ = 0;
  Position loaded_ = 0;  // the first row in memory, which may have been dropped
  std::string images_;
  std::vector<std::size_t> ends_;
  std::vector<Page> pages_;
  std::size_t paged_bytes_ = 0;
};

}  // namespace weir::engine
