#include "runtime/steps/policy.h"

#include <algorithm>
#include <array>

namespace weir::runtime {

int scheduler = 0;

namespace {

double fifo(Roster& /*roster*/, const Company& company) {
  return -static_cast<double>(std::ranges::min(company.tasks, {}, &Task::reached)->reached.first);
}

double round_robin(Roster& /*roster*/, const Company& /*company*/) { return 0; }

double greedy(Roster& /*roster*/, const Company& company) {
  return static_cast<double>(company.backlog);
}

// What it does to all queries' backlogs, and what it costs, to take an event some way down a chain.
struct Descent {
  double drop = 0;
  double time = 0;

  [[nodiscard]] double slope() const { return drop / std::max(time, 1e-6); }
  Descent& operator+=(Descent other) { return *this = {drop + other.drop, time + other.time}; }
};

// A query that passes on all of its events frees nothing by itself. It counts together with those
// below it, as far down as that makes the descent steeper.
Descent steepest_descent(Roster& roster, const Task& task, std::map<Oid, Descent>& known) {
  if (const auto found = known.find(task.view); found != known.end()) return found->second;
  Descent descent{1, task.time_per_event};
  std::vector<Descent> further;
  for (const auto& [stream, yield] : task.yields) {
    for (const Oid view : roster.links().readers_of(stream)) {
      const Task& reader = *roster.find(view);
      if (reader.whereabouts != Task::Whereabouts::kAwake) continue;
      descent.drop -= yield;
      if (reader.depth <= task.depth || reader.paused || yield == 0) continue;
      const Descent below = steepest_descent(roster, reader, known);
      further.push_back({yield * below.drop, yield * below.time});
    }
  }
  std::ranges::sort(further, std::greater{}, &Descent::slope);
  for (const Descent each : further) {
    if (each.slope() > descent.slope()) descent += each;
  }
  return known[task.view] = descent;
}

double chain(Roster& roster, const Company& company) {
  std::map<Oid, Descent> known;
  Descent all;
  for (const Task* task : company.tasks) all += steepest_descent(roster, *task, known);
  return all.slope();
}

constexpr std::array<Policy, 4> kPolicies{fifo, round_robin, greedy, chain};
constexpr std::array<config_enum_entry, kPolicies.size() + 1> kNames{
    {{"fifo", 0, false}, {"round_robin", 1, false}, {"greedy", 2, false}, {"chain", 3, false}, {}}};

}  // namespace

const config_enum_entry* scheduler_names() { return kNames.data(); }

Policy current_policy() { return kPolicies.at(scheduler); }

}  // namespace weir::runtime
