// Reads a stream's events in their order. It holds no scan open between calls, so its user may
// begin and end subtransactions.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "stream/event_batch.h"
#include "stream/log.h"

namespace weir::stream {

// Methods throw.
class LogReader {
 public:
  // The events from `begin` to before `end`, which both lie between transactions. The snapshot must
  // stay registered, and must not be older than the head that `end` was taken from.
  LogReader(const catalog::Segments& segments, int64 begin, int64 end, Snapshot snapshot);

  // Goes on, after those, with the visible events that have no place yet; and then with those that
  // this transaction has written so far.
  void add_unplaced(const catalog::Tick& tick);
  void add_pending(const PendingEvents& pending);

  // Gives batches their clocks and watermarks. `slot` is as in engine::ClockRules.
  void follow_clock(int64 slot) { time_slot_ = slot; }

  void rewind();

  // Refills the batch. Returns false if there are no more events.
  bool next(EventBatch& batch);

  // The event after the last batch, and whether that begins a transaction.
  [[nodiscard]] int64 position() const { return position_; }
  [[nodiscard]] bool between_transactions() const { return !open_; }

 private:
  // A transaction of which some Chunks are still to be read.
  struct Open {
    Commit commit;
    int64 read = 0;
    bool is_own = false;
    std::deque<Punctuation> punctuations = {};
  };

  // The timing of an Entry goes with its first run.
  struct QueuedRun : Run {
    std::optional<std::pair<TimestampTz, engine::TimeFold>> timing = {};
  };

  bool find_next_run();
  void take(const Commit& commit, EventBatch& batch);
  void punctuate(EventBatch& batch, int64 row, int64 time);
  void read_run(EventBatch& batch, bool& full);
  void read_chunk(EventBatch& batch);

  catalog::Segments segments_;
  int64 begin_;
  int64 end_;
  Snapshot snapshot_;
  pg::OwnedContext scratch_{"pg_weir log reader"};

  int64 position_;
  bool started_ = false;
  bool past_end_ = false;
  std::deque<QueuedRun> runs_;
  std::optional<Open> open_;
  std::vector<QueuedRun> unplaced_;
  std::optional<Commit> own_;
  bool own_opened_ = false;
  std::vector<PendingEvents::Unspilled> own_unspilled_;

  std::optional<int64> time_slot_;
  TimestampTz arrival_ = 0;
  engine::TimeFold fold_;
};

}  // namespace weir::stream
