// Decides which of a worker's tasks step in a round, in what order and with whom, and runs them.
#pragma once

#include <set>
#include <vector>

#include "pg/timer.h"
#include "runtime/roster.h"

namespace weir::runtime {

// It lasts for one round.
class Stepper {
 public:
  // All that was committed by `wall` has its place. With `urgent`, tasks step that are not yet due.
  Stepper(Roster& roster, pg::Timer& timer, TimestampTz wall, bool urgent);

  // Of the tasks that are due and have not had their turn, those that come first in their chains.
  std::vector<Task*> next_in_line();

  // Returns whether any wrote to a stream.
  bool run(const std::vector<Task*>& tasks);

  // Returns the streams that were read.
  std::set<Oid> finish();

 private:
  bool is_due(Task& task, TimestampTz now, bool urgent);
  bool alarm_rings(const catalog::Position& position, bool urgent);  // or sets the timer
  bool run_company(std::span<Task* const> members, stream::Place limit);

  Roster& roster_;
  pg::Timer& timer_;
  TimestampTz wall_;
  bool urgent_;
  uint64 round_;
  std::vector<Oid> held_back_;
  std::set<Oid> streams_read_;
};

}  // namespace weir::runtime
