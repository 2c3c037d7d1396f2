#include "runtime/stepper.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "runtime/chains.h"
#include "runtime/step.h"

extern "C" {
#include "storage/lock.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

constexpr int64 kAlarmGrain = 10'000;  // in microseconds: alarms this close together ring as one

uint64 rounds = 0;

// How many of these may share a step, which is to take no more than a quarter of the lock table.
// A table that is written is taken to have an index.
std::size_t room_for(std::span<Task* const> tasks) {
  int64 room = int64{max_locks_per_xact} * MaxBackends / 4;
  std::size_t count = 0;
  for (; count < tasks.size() && room > 0; ++count) {
    for (const pg::RelationLock lock : tasks[count]->locks) {
      if (tasks[count]->position_in(lock.relation) == nullptr)
        room -= lock.mode == AccessShareLock ? 1 : 2;
    }
    --room;
  }
  return count;
}

// Within one step, two queries cannot both change the rows that one of them has in memory.
bool is_in_others_way(const Links& links, const Task& task) {
  return task.caches_target &&
         std::ranges::any_of(links.uses_of(task.view).written,
                             [&](Oid table) { return links.writers_of(table).size() > 1; });
}

}  // namespace

Stepper::Stepper(Roster& roster, pg::Timer& timer, TimestampTz wall, bool urgent)
    : roster_(roster), timer_(timer), wall_(wall), urgent_(urgent), round_(++rounds) {}

bool Stepper::alarm_rings(const catalog::Position& position, bool urgent) {
  const engine::Alarm alarm = position.alarm;
  if (alarm == engine::Alarm{}) return false;
  const stream::StreamLog& log = *roster_.log_of(position.stream);
  const TimestampTz wall = urgent ? wall_ : engine::floor_time(wall_, kAlarmGrain);
  if (alarm.rings_at(log.time_at(wall))) return true;
  const TimestampTz time =
      pg::call([&] { return log.timekeeping.wake_time(log.head.clock, alarm, wall); });
  if (time < END_TIMESTAMP) {
    timer_.set_by(engine::floor_time(std::max(time, wall_ + 1) - 1, kAlarmGrain) + kAlarmGrain);
  }
  return false;
}

bool Stepper::is_due(Task& task, TimestampTz now, bool urgent) {
  if (task.paused || task.positions.empty()) return false;
  bool is_behind = false;
  bool rings = false;
  for (const catalog::Position& position : task.positions) {
    const stream::StreamLog* log = roster_.log_of(position.stream);
    if (log == nullptr) return false;
    is_behind = is_behind || !position.next.reaches(log->head.end());
    rings = alarm_rings(position, urgent) || rings;
  }
  if (!is_behind) task.reached = roster_.next_place;
  if (rings || is_behind) {
    const TimestampTz time = task.every ? task.positions[0].stepped_at + *task.every : now;
    if (urgent || time <= now) {
      task.due.clear();
      for (const catalog::Position& position : task.positions)
        task.due.push_back(roster_.log_of(position.stream)->head);
      task.due_before = roster_.next_place;
    } else {
      timer_.set_by(time);
      rings = false;
    }
  }
  if (task.has_read_what_is_due() && !rings && task.seeded && !task.has_retries &&
      !task.has_error) {
    task.awaited.reset();
    task.has_come_back = false;
    return false;
  }
  if ((!task.is_resting() && urgent) || task.not_before <= now) return true;
  timer_.set_by(task.not_before);
  return false;
}

std::vector<Task*> Stepper::next_in_line() {
  std::vector<Task*> due;
  const TimestampTz now = GetCurrentTimestamp();
  for (auto& [view, task] : roster_.tasks()) {
    if (task.last_round != round_ && is_due(task, now, urgent_)) due.push_back(&task);
  }
  // Only where there are others can it matter what a task looks up.
  if (roster_.tasks().size() > 1 || roster_.has_absent_tasks()) {
    std::size_t compiled = 0;
    std::erase_if(due, [&](Task* task) {
      if (!learn_locks(*task)) return false;
      if (task->program) compiled += task->program->own_bytes();
      if (compiled > state_memory_bytes()) task->program.reset();
      return !is_due(*task, now, urgent_);
    });
  }
  if (due.empty()) return due;
  link_chains(roster_);
  std::erase_if(due, [&](const Task* task) {
    const bool must_wait = has_lent_source(roster_, *task);
    if (must_wait) timer_.set_by(now + kLockRetryTime);
    return must_wait;
  });
  if (due.empty()) return due;
  const int depth = std::ranges::min(due, {}, &Task::depth)->depth;
  std::erase_if(due, [&](const Task* task) { return task->depth > depth; });
  for (Task* task : due) task->last_round = round_;
  return due;
}

bool Stepper::run(const std::vector<Task*>& tasks) {
  // Queries that have the same to read share the scan. One that has had errors goes alone, so that
  // its next one costs the others nothing.
  using Start = std::tuple<Oid, int64, int64>;
  using Company = std::tuple<std::vector<Start>, stream::Place, Oid>;
  std::map<Company, std::vector<Task*>> steps;
  for (Task* task : tasks) {
    if (would_overfill(roster_, *task)) {
      held_back_.push_back(task->view);
      continue;
    }
    std::vector<Start> starts;
    for (const catalog::Position& position : task->positions) {
      starts.emplace_back(position.stream, position.next.events, position.next.marks);
      streams_read_.insert(position.stream);
    }
    const bool alone = task->careful_steps > 0 || task->failures > 0 || task->stop ||
                       task->has_error || is_in_others_way(roster_.links(), *task);
    const stream::Place limit = task->has_read_what_is_due()
                                    ? stream::Place{}
                                    : std::min(task->due_before, sources_reach(roster_, *task));
    steps[{std::move(starts), limit, alone ? task->view : InvalidOid}].push_back(task);
  }
  bool has_written = false;
  for (const auto& [company, members] : steps)
    has_written = run_company(members, std::get<1>(company)) || has_written;
  return has_written;
}

bool Stepper::run_company(std::span<Task* const> members, stream::Place limit) {
  bool has_written = false;
  while (!members.empty()) {
    const std::span<Task* const> some = members.first(room_for(members));
    members = members.subspan(some.size());
    has_written = run_step(roster_, some, limit, wall_) || has_written;
    for (Task* task : some) {
      if (task->whereabouts == Task::Whereabouts::kAwake &&
          is_due(*task, GetCurrentTimestamp(), false)) {
        timer_.set_by(0);
      }
    }
  }
  return has_written;
}

std::set<Oid> Stepper::finish() {
  // Whatever a reader is still waiting for has its own timer.
  for (const Oid view : held_back_) {
    const Task* task = roster_.find(view);
    if (task != nullptr && !would_overfill(roster_, *task)) timer_.set_by(0);
  }
  return std::move(streams_read_);
}

}  // namespace weir::runtime
