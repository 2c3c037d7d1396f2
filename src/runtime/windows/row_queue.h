// Rows that wait: for each partition a priority queue, in the query's "queues" table.
//
// Rows are stored by column, in chunks that are sorted by key. A chunk's index entry has the least
// key that is still in it, so taking rows reads only the chunks that have some. Rows that are put
// and taken between two flushes never reach the table.
#pragma once

#include <array>
#include <functional>

#include "engine/sorted_rows.h"
#include "runtime/windows/queue_table.h"

namespace weir::runtime {

class RowQueue {
 public:
  // These are columns of the plan. The key and the partition are words that are never null, and a
  // key is less than engine::kNever. Without a partition column, all rows are in partition 0.
  struct Shape {
    int number = 0;  // from plan::Flow::add_queue()
    int key = 0;
    int partition = -1;
    const Bitmapset* others = nullptr;  // may include those two
  };
  RowQueue(const Shape& shape, Context& context);

  void put(const engine::Batch& batch);

  struct Range {
    int64 partition = 0;
    int64 below = engine::kNever;
    int64 from = engine::kDawn;  // no stored key is less, so a scan can skip chunks that are gone
  };

  // Gets batches of the plan that have the queue's columns, in the arena. It must not use this
  // queue.
  using Visit = std::function<void(const engine::Batch&)>;

  // Removes the rows whose keys are below the bound. A partition's come by key, and within that in
  // the order in which they were put; one batch may hold several partitions, each named once.
  // Memory is bounded, however many rows there are.
  void take(std::span<const Range> ranges, engine::Arena& arena, const Visit& visit);
  void take(int64 below, engine::Arena& arena, const Visit& visit) {
    take(std::array{Range{0, below}}, arena, visit);
  }

  // The same, but they stay.
  void read(std::span<const Range> ranges, engine::Arena& arena, const Visit& visit);

  // The rows that have been put since the last flush, and are still there.
  void read_unwritten(engine::Arena& arena, const Visit& visit);

  // Of partition 0, or engine::kNever.
  int64 least_key();

  [[nodiscard]] std::size_t unwritten_rows() const { return unwritten_.size(); }
  [[nodiscard]] std::size_t bytes() const { return unwritten_.bytes(); }
  void flush(engine::Arena& arena);
  void discard();

 private:
  // The visitor takes the columns of a chunk, each row's partition and the number of rows.
  template <typename VisitColumns>
  void each_unwritten(engine::Arena& arena, VisitColumns visit);
  engine::Batch in_plan(std::span<const engine::Column> columns, const engine::Word* partitions,
                        engine::Row rows, engine::Arena& arena) const;
  void merge(std::span<const Range> ranges, bool removes, engine::Arena& arena, const Visit& visit);

  const plan::Plan& plan_;
  int partition_;
  std::vector<int> columns_;  // those of a chunk
  QueueTable table_;
  engine::SortedRows unwritten_;
  int64 floor_ = engine::kDawn;  // no stored key of partition 0 is less
};

}  // namespace weir::runtime
