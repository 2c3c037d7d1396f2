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

// What a batch holds of one transaction.
struct Piece {
  Place place;
  Onset onset;
  engine::Row end = 0;
  std::vector<Punctuation> punctuations = {};  // `after` counts the rows of the batch
};

// Methods throw.
class LogReader {
 public:
  // The events from `begin` to before `end`. If one of these lies inside a transaction, the stored
  // batch that has it comes whole, and the clock cannot be followed. The snapshot must stay
  // registered, and must not be older than the head that `end` was taken from.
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

  // The number of the event after the last batch.
  [[nodiscard]] int64 position() const { return position_; }

  // Of the last batch, if its events have their places.
  void take_pieces(std::vector<Piece>& pieces) { pieces.swap(pieces_); }

 private:
  // A transaction of which some Chunks are still to be read.
  struct Open {
    Commit commit;
    int64 read = 0;
    bool is_own = false;
    std::deque<Punctuation> punctuations = {};
  };

  // The onset of an Entry goes with its first run.
  struct QueuedRun : Run {
    std::optional<Onset> onset = {};
  };

  bool find_next_run();
  void take(const Commit& commit, EventBatch& batch);
  void open(const Commit& commit);
  void punctuate(EventBatch& batch, Punctuation punctuation, int64 shift);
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
  std::vector<Piece> pieces_;
  Onset onset_;
  engine::TimeFold fold_;
};

}  // namespace weir::stream
