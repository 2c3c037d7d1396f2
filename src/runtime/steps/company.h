// The tasks that are due, sorted into those that share a step.
#pragma once

#include <vector>

#include "runtime/workers/roster.h"

namespace weir::runtime {

// A task that takes this many times as long as others should not hold them up.
inline constexpr double kDearFactor = 8;

// In microseconds.
inline constexpr double kLightWork = 2000;

// Its tasks have the same to read, the same priority and the same depth.
struct Company {
  std::vector<Task*> tasks;
  stream::Place limit;  // for run_step()

  int64 backlog = 0;          // in events
  double time_per_event = 0;  // in microseconds, for all of its tasks

  [[nodiscard]] double work() const { return time_per_event * static_cast<double>(backlog); }
  [[nodiscard]] int priority() const { return tasks.front()->effective_priority; }

  // Whether it is done so soon that nothing is gained by making it wait.
  [[nodiscard]] bool is_light() const { return work() <= kLightWork; }
};

// A task that would hold up much cheaper ones gets a company, and so a scan, of its own.
std::vector<Company> form_companies(Roster& roster, const std::vector<Task*>& tasks);

}  // namespace weir::runtime
