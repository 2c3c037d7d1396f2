// Puts a database's committed transactions in their one order.
//
// Commit numbers are drawn before the commit, so they become visible out of order. A tick looks
// under one snapshot for the numbers that are newly visible, in all streams, and gives them the
// next places. A number that is missing below the highest one is a gap, and is looked for again
// at each tick until its transaction has turned up or cannot exist any more.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "stream/clock.h"

extern "C" {
#include "access/transam.h"
}

namespace weir::stream {

struct StreamLog {
  Oid stream = InvalidOid;
  catalog::Segments segments;
  catalog::Head head;
  Timekeeping timekeeping = {};  // the next tick puts its rules into the head
  std::optional<int64> max_backlog = {};

  // The version of stream_changes() at the last look, and before the snapshot of the next.
  std::optional<uint64> version = {};
  std::optional<uint64> next_version = {};

  // At the head, if nothing more was committed by then. Throws.
  [[nodiscard]] engine::Time time_at(TimestampTz wall) const {
    return head.clock.at(pg::call([&] { return timekeeping.wall(wall); }));
  }
};

// Only one process of a database may tick. The methods throw; after an error, or if the
// transaction does not commit, the sequencer and the logs must be discarded.
class Sequencer {
 public:
  // Whether a tick could find anything. Needs no transaction.
  [[nodiscard]] bool has_work(std::span<const StreamLog> logs) const;

  // A tick is these two, in one transaction. The first takes the snapshot, and the caller then
  // makes sure that `logs` are all the streams that exist under it.
  void take_snapshot(std::span<StreamLog> logs);
  // The second returns false if it had to leave some for the next tick.
  bool place(std::span<StreamLog> logs);

  // The first place that has not been given out.
  [[nodiscard]] Place next_place() const { return {tick_ + 1, 0}; }

  // Rises by about one with each transaction that is placed.
  [[nodiscard]] int64 high() const { return high_; }

  // All that was committed by then has its place, and queries may be told the time as of then. So
  // whatever is placed from now on counts as later.
  void vouch_for(TimestampTz wall) { vouched_ = std::max(vouched_, wall); }

 private:
  struct Gap {
    catalog::NumberRange numbers;
    TransactionId horizon;  // whoever drew them has an ID before this
  };

  void load();
  [[nodiscard]] bool may_have_changed(const StreamLog& log) const;
  [[nodiscard]] catalog::Tick stored_form() const;
  void close_gaps(std::vector<int64> found, int64 high);
  [[nodiscard]] bool is_one_run(int64 first, int64 last, int64 old_high) const;
  bool adopt_rules(StreamLog& log) const;
  void write_entries(StreamLog& log, std::vector<Commit> commits, int64 old_high) const;

  Oid loaded_from_ = InvalidOid;  // the file of its table
  int64 tick_ = 0;
  int64 high_ = 0;
  TimestampTz arrival_ = 0;
  TimestampTz vouched_ = engine::kDawn;
  std::vector<Gap> gaps_;
  std::optional<uint64> prepared_version_;
  uint64 next_prepared_version_ = 0;
};

}  // namespace weir::stream
