// Rows in memory, each with a partition and a key, to be had in that order. Rows that tie stay in
// the order in which they came.
#pragma once

#include <memory>

#include "engine/memory.h"
#include "engine/row_store.h"

namespace weir::engine {

class SortedRows {
 public:
  struct Entry {
    std::int64_t partition = 0;
    std::int64_t key = 0;
    RowStore::Index index = 0;

    bool operator<(const Entry& other) const {
      return std::tie(partition, key, index) < std::tie(other.partition, other.key, other.index);
    }
  };

  explicit SortedRows(std::vector<Layout> layouts) : layouts_(std::move(layouts)) {}

  // The first column is the key. Without `partitions`, all rows are in partition 0.
  void append(std::span<const Column> columns, const Word* partitions, Selection rows);

  // Entries are good until the next append() or remove().
  std::span<const Entry> all();
  std::span<const Entry> below(std::int64_t partition, std::int64_t key);

  // For at most kBatchRows. By-reference values last as long as the entries.
  std::span<const Column> fetch(std::span<const Entry> entries, Arena& arena) const;

  // The runs of entries must not overlap.
  void remove(std::vector<std::span<const Entry>> runs, Arena& arena);
  void clear();

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t bytes() const {
    return memory_.bytes() + entries_.capacity() * sizeof(Entry);
  }

 private:
  void compact(Arena& arena);

  std::vector<Layout> layouts_;
  CountedMemory memory_;
  std::unique_ptr<RowStore> store_;
  std::vector<Entry> entries_;
  std::size_t sorted_ = 0;  // how many of the first entries are in order
};

}  // namespace weir::engine
