// The first worker's work, in rounds: a tick, then steps of the queries that are due
// (runtime/steps/stepper.h), then retention. There is a further tick wherever a query has written
// events, so one round can take an event from end to end of a chain.
#pragma once

#include <map>
#include <optional>

#include "pg/timer.h"
#include "runtime/workers/loans.h"
#include "runtime/workers/roster.h"
#include "stream/retention.h"

namespace weir::runtime {

class Scheduler {
 public:
  // Serves the tickets drawn so far. Does not throw.
  void run_round();

  // When the next round is due if nothing is committed meanwhile; it may be past.
  [[nodiscard]] std::optional<TimestampTz> next_round() const { return timer_.due; }

  [[nodiscard]] int64 commits_placed() const { return sequencer_.high(); }

  // Whether there was no stream to run in the last round, and nothing went wrong.
  [[nodiscard]] bool is_jobless() const { return jobless_; }

  // The settings that decide when dead letters expire, or clients are lost, may have changed.
  void settings_changed() {
    letters_due_ = 0;
    for (auto& [stream, upkeep] : upkeep_) upkeep.due = 0;
  }

 private:
  struct Upkeep {
    stream::Retention retention;
    std::optional<TimestampTz> due = 0;
    TimestampTz last = 0;
    bool has_news = false;  // events have arrived or been read since then
  };

  void tick();
  bool place_some();  // false if it had to leave commits for the next tick
  void run_steps(bool urgent);
  void keep_up(bool urgent);
  void note_activity(Oid stream);
  void publish(uint64 ticket, const std::optional<pg::Error>& error);

  Roster roster_;
  stream::Sequencer sequencer_;
  Lender lender_{roster_};
  bool is_first_round_ = true;
  TimestampTz wall_ = 0;  // just before this round's first tick
  TimestampTz last_arrival_ = 0;
  std::map<Oid, Upkeep> upkeep_;
  std::optional<TimestampTz> letters_due_ = 0;
  uint64 letters_seen_ = 0;
  pg::Timer timer_;
  bool jobless_ = false;
  int failed_rounds_ = 0;
};

}  // namespace weir::runtime
