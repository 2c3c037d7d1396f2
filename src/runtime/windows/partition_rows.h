// The tail of a session or a count window (plan/partitioned_windows.h). It stores rows, and the
// head tells it how far each partition has got, which the rows that reach it cannot.
//
// It passes nothing on until it is flushed. So the rows that its queue has not yet written are just
// those that are new, and what happens to a partition in one step is dealt with once.
#pragma once

#include <unordered_map>

#include "plan/partitioned_windows.h"
#include "runtime/windows/row_queue.h"

namespace weir::runtime {

class PartitionRows final : public Relay {
 public:
  PartitionRows(const plan::PartitionRows& planned, const plan::Stage& stage, Operator& next,
                Context& context);

  // Null if the head has none. `next` is the operator after it.
  static PartitionRows* of(const plan::PartitionHead& head, Operator& next);

  // These take the ID of a partition or a session. Only a session has ends.
  void note_event(int64 id, int64 number, int64 end = 0, int64 new_end = 0);
  void note_closed(int64 id, int64 events, int64 end);

  // The head calls this when the rows of all that it has noted are here.
  void keep_within_memory(engine::Arena& arena);

  void push(const engine::Batch& batch, engine::Arena& arena) override;
  void advance(engine::Time /*time*/, engine::Arena& arena) override { flush(arena); }
  void flush(engine::Arena& arena) override;
  void discard() override;
  [[nodiscard]] std::size_t cached_bytes() const override;

 private:
  struct Progress {
    int64 events = 0;
    int64 end = 0;
  };
  struct Change {
    Progress before;  // at the last flush
    Progress now;
    bool is_closed = false;
  };

  // `choose` gives a change's range without its partition, or nothing.
  template <typename Choose>
  std::vector<RowQueue::Range> ranges(Choose choose) const;
  [[nodiscard]] std::vector<RowQueue::Range> closed_sessions() const;

  // By row: a field of its partition's progress.
  const engine::Word* look_up(const engine::Batch& batch, Progress Change::*when,
                              int64 Progress::*field, engine::Arena& arena) const;
  engine::Batch with_end(const engine::Batch& batch, Progress Change::*when,
                         engine::Arena& arena) const;

  void pass_last_rows(engine::Arena& arena);
  void pass_full_batches(engine::Arena& arena);
  void pass_closed_sessions(engine::Arena& arena);
  void pass_open_sessions(engine::Arena& arena);

  const plan::PartitionRows& planned_;
  RowQueue queue_;
  std::unordered_map<int64, Change> changes_;
};

}  // namespace weir::runtime
