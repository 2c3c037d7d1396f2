// The latest rows of a sequence, in memory. Rows are numbered from the start of the sequence.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "engine/arena.h"
#include "engine/batch.h"

namespace weir::engine {

class RowDeque {
 public:
  // The layouts must outlive it.
  RowDeque(std::span<const Layout> layouts, std::pmr::memory_resource* memory)
      : layouts_(layouts), words_(memory) {}
  RowDeque(const RowDeque&) = delete;
  RowDeque& operator=(const RowDeque&) = delete;
  ~RowDeque() { drop_before(end_); }

  // It has the rows from begin() to end() - 1.
  [[nodiscard]] std::int64_t begin() const { return begin_; }
  [[nodiscard]] std::int64_t end() const { return end_; }

  // Drops all rows. The next gets this number.
  void restart(std::int64_t number);

  // Copies a row, whose value(column) is a std::optional<Word>.
  template <typename Value>
  void push(Value value) {
    add_null_row();
    for (std::size_t column = 0; column < layouts_.size(); ++column) {
      if (const std::optional<Word> word = value(column)) set_in_last(column, *word);
    }
  }

  // For a number up to end().
  void drop_before(std::int64_t number);

  // A by-reference value lasts as long as its row.
  [[nodiscard]] std::optional<Word> at(std::int64_t number, std::size_t column) const {
    const Word* row = words_.data() + place_of(number);
    const Word present = row[layouts_.size() + column / kBits] >> (column % kBits);
    return (present & 1U) != 0 ? std::optional(row[column]) : std::nullopt;
  }

  // `count` rows from `first` on.
  Column column(std::size_t column, std::int64_t first, Row count, Arena& arena) const;

 private:
  static constexpr std::size_t kBits = 64;

  // A row is its values, and then a bit for each that is not null.
  [[nodiscard]] std::size_t stride() const { return layouts_.size() + layouts_.size() / kBits + 1; }
  [[nodiscard]] std::size_t place_of(std::int64_t number) const {
    return words_.size() - static_cast<std::size_t>(end_ - number) * stride();
  }

  void add_null_row();
  void set_in_last(std::size_t column, Word value);

  std::span<const Layout> layouts_;
  std::pmr::vector<Word> words_;  // may begin with rows that have been dropped
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace weir::engine
