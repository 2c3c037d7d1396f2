// The stored side of a FrameCache: a row of a table for each partition, and a queue for the older
// rows of long frames. What a step writes therefore does not grow with the frames.
//
// A partition's state is a format version; its ID in the queue, or 0; the numbers of the queue's
// rows and of the needed rows, as ranges; the needed rows that are not in the queue; and what
// FrameCache::save() writes.
#pragma once

#include "engine/memory.h"
#include "runtime/tables/keyed_table.h"
#include "runtime/windows/frame_cache.h"
#include "runtime/windows/row_queue.h"

namespace weir::runtime {

class FrameStore {
 public:
  // `kept` are the plan's columns that a partition's rows have.
  FrameStore(const plan::Over& over, const Bitmapset* kept, Context& context);

  [[nodiscard]] std::span<const int> kept() const { return kept_; }

  // The partition of each selected row, by row. The numbers are good until flush() or discard().
  const engine::GroupId* locate(const engine::Batch& batch, engine::Arena& arena);

  // The same, for rows that are about to be added.
  const engine::GroupId* touch(const engine::Batch& batch, engine::Arena& arena);

  // After either of those.
  FrameCache& frames() { return cache_->frames; }

  // Forgets the partitions of which no row can be in the frame of a time from this one on.
  void expire(int64 time, engine::Arena& arena);

  // After flush(): a time that expire() has to pass before it finds any.
  [[nodiscard]] int64 earliest_expiry() const;

  // For the Operator's methods of these names.
  void flush(engine::Arena& arena) { flush(engine::kDawn, arena); }
  void discard();
  [[nodiscard]] std::size_t bytes() const;

  // Gives up the cache if it has outgrown weir.state_memory.
  void keep_within_memory(engine::Arena& arena);

 private:
  // The rows from `begin` to `end` - 1 are in the queue. The first may no longer be needed.
  struct Queued {
    int64 id = 0;
    int64 begin = 0;
    int64 end = 0;
  };

  struct Cache : KeyedCache {
    Cache(const FrameStore& store, Context& context)
        : KeyedCache(store.layout_, context), frames(store.over_, store.kept_, context, &memory) {}

    FrameCache frames;
    std::pmr::vector<Queued> queued{&memory};
  };
  using Partitions = std::span<const engine::GroupId>;

  const engine::GroupId* locate(std::span<const engine::Column> keys, engine::Selection rows,
                                engine::Arena& arena);
  void load(std::span<const KeyedTable::Loaded> loaded, engine::Arena& arena);
  void load_rows(engine::RowDeque& rows, int64 end, engine::ByteReader& in);

  void flush(int64 expired, engine::Arena& arena);
  void trim_queue(Partitions partitions, engine::Arena& arena);
  void extend_queue(engine::GroupId partition, engine::Arena& arena);
  void write(Partitions partitions, engine::Arena& arena);
  void save(engine::GroupId partition, engine::ByteWriter& out);

  const plan::Over& over_;
  const plan::TableLayout& layout_;
  Context& context_;
  std::vector<int> kept_;
  RowQueue queue_;
  std::unique_ptr<Cache> cache_;
};

}  // namespace weir::runtime
