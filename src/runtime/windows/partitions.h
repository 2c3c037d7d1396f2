// The state that a window has for each of its partitions, in a table of plan::Layout::partitions.
//
// A partition is known by a dense number for as long as the cache lasts: until discard(), or until
// the next flush(), which may drop the cache.
#pragma once

#include <functional>

#include "runtime/tables/keyed_table.h"

namespace weir::runtime {

class Partitions {
 public:
  // `number` is from plan::Flow::add_partitioning(). Each partition's state is that many words.
  Partitions(int number, int words, Context& context);

  // Returns the partition of each of the rows, by row.
  const engine::GroupId* locate(std::span<const engine::Column> keys, engine::Selection rows,
                                engine::Arena& arena);

  // Notes that partitions[row] has to be written, for each of the rows.
  void change(const engine::GroupId* partitions, engine::Selection rows);

  // Both.
  const engine::GroupId* touch(std::span<const engine::Column> keys, engine::Selection rows,
                               engine::Arena& arena);

  // All are 0 at first, and after erase().
  std::span<int64> state(engine::GroupId partition) {
    return {cache_->words.data() + (partition * width_ + 1), width_ - 1};
  }

  // For a RowQueue. It is never 0, and stays the same until erase().
  int64 id(engine::GroupId partition);

  [[nodiscard]] bool has_id(engine::GroupId partition) const {
    return cache_->words[partition * width_] != 0;
  }

  int64& deadline(engine::GroupId partition, int which) {
    return cache_->table.deadline(partition, which);
  }

  // For one that has changed. Its row goes, unless it changes again before flush().
  void erase(engine::GroupId partition);

  // Touches those whose deadline is less than `below`, a batch at a time. `visit` must erase each,
  // or move its deadline to at least that.
  using Visit = std::function<void(std::span<const engine::GroupId>)>;
  void each_due(int deadline, int64 below, engine::Arena& arena, const Visit& visit);

  // After flush(); engine::kNever if there is none.
  [[nodiscard]] int64 earliest(int deadline) const;

  // For the Operator's methods of these names.
  void flush(engine::Arena& arena);
  void discard() { cache_.reset(); }
  [[nodiscard]] std::size_t bytes() const { return cache_ ? cache_->memory.bytes() : 0; }

  // Gives up the cache if it has outgrown weir.state_memory.
  void keep_within_memory(engine::Arena& arena);

 private:
  struct Cache : KeyedCache {
    using KeyedCache::KeyedCache;

    std::pmr::vector<int64> words{&memory};  // for each partition its ID, and then its state
    std::pmr::vector<std::uint8_t> is_erased{&memory};
    std::size_t erased = 0;
  };

  void load(engine::GroupId partition, std::string_view saved);
  void write(std::span<const engine::GroupId> partitions, engine::Arena& arena);

  const plan::TableLayout& layout_;
  std::size_t width_;
  Context& context_;
  std::unique_ptr<Cache> cache_;
};

}  // namespace weir::runtime
