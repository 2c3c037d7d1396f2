// A worker's work, in rounds: a tick, then one step for each query that is due, then retention.
// Queries go in the order of their chains, with a further tick wherever one has written events, so
// one round can take an event from end to end.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "runtime/roster.h"

namespace weir::runtime {

class Scheduler {
 public:
  // Serves the tickets drawn so far. Does not throw.
  void run_round();

  // When the next round is due if nothing is committed meanwhile; it may be past.
  [[nodiscard]] std::optional<TimestampTz> next_round() const { return next_round_; }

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
  std::vector<Task*> next_in_line(bool urgent);
  bool run_together(const std::vector<Task*>& tasks);  // returns whether any wrote to a stream
  bool is_due(Task& task, TimestampTz now, bool urgent);
  bool alarm_rings(const catalog::Position& position, bool urgent);  // or sets a timer
  void keep_up(bool urgent);
  void note_activity(Oid stream);
  void come_back_by(TimestampTz time);
  void publish(uint64 ticket, const std::optional<pg::Error>& error);

  Roster roster_;
  stream::Sequencer sequencer_;
  uint64 round_ = 0;
  TimestampTz wall_ = 0;  // just before this round's first tick
  std::map<Oid, Upkeep> upkeep_;
  std::optional<TimestampTz> letters_due_ = 0;
  uint64 letters_seen_ = 0;
  std::optional<TimestampTz> next_round_;
  bool jobless_ = false;
  int failed_rounds_ = 0;
};

}  // namespace weir::runtime
