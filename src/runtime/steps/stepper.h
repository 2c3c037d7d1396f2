// Decides which of a worker's tasks step in a round, and runs them in their order (line.h).
//
// A task has one step in a round at most. After a step with much to do the round ends, though some
// have not had theirs, so that the next choice is made among all tasks and knows of the newest
// events.
#pragma once

#include <set>
#include <vector>

#include "pg/timer.h"
#include "runtime/steps/line.h"
#include "runtime/steps/slice.h"

namespace weir::runtime {

// It lasts for one round.
class Stepper {
 public:
  // All that was committed by `wall` has its place. With `urgent`, tasks step that are not yet due.
  Stepper(Roster& roster, pg::Timer& timer, TimestampTz wall, bool urgent);

  // The tasks that are due, have not had their turn and need not wait for another. None if the
  // round is over.
  std::vector<Task*> next_in_line();

  // Steps the first of them, and more if that is soon done. Returns whether any wrote to a stream.
  bool run(const std::vector<Task*>& tasks);

  // Returns the streams that were read.
  std::set<Oid> finish() { return std::move(streams_read_); }

 private:
  bool is_due(Task& task, TimestampTz now, bool urgent);
  bool alarm_rings(Task& task, const catalog::Position& position, bool urgent);
  void wake_by(Task& task, TimestampTz time);
  bool must_wait(const Task& task, TimestampTz now);
  Rivalry rivals_of(std::span<const Turn> line);
  bool run_company(const Company& company, const Rivalry& rivalry);

  Roster& roster_;
  pg::Timer& timer_;
  TimestampTz wall_;
  bool urgent_;
  uint64 round_;
  bool is_over_ = false;
  std::set<Oid> streams_read_;

  // The priority of the latest step, and since when the round has been at that.
  std::optional<int> priority_;
  TimestampTz priority_since_ = 0;
};

}  // namespace weir::runtime
