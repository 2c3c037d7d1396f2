#include "runtime/steps/stepper.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "runtime/steps/chains.h"
#include "runtime/steps/step.h"

extern "C" {
#include "storage/lock.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

constexpr int64 kAlarmGrain = 10'000;  // in microseconds: alarms this close together ring as one

// In microseconds, for each task that is awake: a few times what it costs to line them all up.
constexpr double kWorkForChoice = 20;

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

}  // namespace

Stepper::Stepper(Roster& roster, pg::Timer& timer, TimestampTz wall, bool urgent)
    : roster_(roster), timer_(timer), wall_(wall), urgent_(urgent), round_(++rounds) {}

void Stepper::wake_by(Task& task, TimestampTz time) {
  task.wakes_at = std::min(task.wakes_at.value_or(time), time);
  timer_.set_by(time);
}

bool Stepper::alarm_rings(Task& task, const catalog::Position& position, bool urgent) {
  const engine::Alarm alarm = position.alarm;
  if (alarm == engine::Alarm{}) return false;
  const stream::StreamLog& log = *roster_.log_of(position.stream);
  const TimestampTz wall = urgent ? wall_ : engine::floor_time(wall_, kAlarmGrain);
  if (alarm.rings_at(log.time_at(wall))) return true;
  const TimestampTz time =
      pg::call([&] { return log.timekeeping.wake_time(log.head.clock, alarm, wall); });
  if (time < END_TIMESTAMP) {
    wake_by(task, engine::floor_time(std::max(time, wall_ + 1) - 1, kAlarmGrain) + kAlarmGrain);
  }
  return false;
}

bool Stepper::is_due(Task& task, TimestampTz now, bool urgent) {
  task.wakes_at.reset();
  if (task.positions.empty()) return false;
  bool is_behind = false;
  bool rings = false;
  for (const catalog::Position& position : task.positions) {
    const stream::StreamLog* log = roster_.log_of(position.stream);
    if (log == nullptr) return false;
    is_behind = is_behind || !position.next.reaches(log->head.end());
    rings = (!task.paused && alarm_rings(task, position, urgent)) || rings;
  }
  if (!is_behind) task.reached = roster_.next_place;
  if (task.paused) {
    task.waiting_since.reset();
    return false;
  }
  if (rings || is_behind) {
    const TimestampTz time = task.every ? task.positions[0].stepped_at + *task.every : now;
    if (urgent || time <= now) {
      task.due.clear();
      for (const catalog::Position& position : task.positions)
        task.due.push_back(roster_.log_of(position.stream)->head);
      task.due_before = roster_.next_place;
    } else {
      wake_by(task, time);
      rings = false;
    }
  }
  if (task.has_read_what_is_due() && !rings && task.seeded && !task.has_retries &&
      !task.has_error) {
    task.awaited.reset();
    task.has_come_back = false;
    // With `every`, it may be due only in the rounds that weir.sync() asks for.
    if (!task.every) task.waiting_since.reset();
    return false;
  }
  if ((!task.is_resting() && urgent) || task.not_before <= now) {
    if (!task.waiting_since) task.waiting_since = now;
    return true;
  }
  wake_by(task, task.not_before);
  return false;
}

std::vector<Task*> Stepper::next_in_line() {
  std::vector<Task*> due;
  if (is_over_) return due;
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
  std::erase_if(due, [&](const Task* task) { return must_wait(*task, now); });
  // A task can read only as far as its sources have, so they have a step before each of its own.
  const std::set<const Task*> ready(due.begin(), due.end());
  std::erase_if(due, [&](const Task* task) {
    return !task->has_error && std::ranges::any_of(task->sources, [&](Oid view) {
      const Task* source = roster_.find(view);
      return ready.contains(source) && source->last_step_at < task->waiting_since;
    });
  });
  return due;
}

// The reader for which a task is held back has a timer of its own.
bool Stepper::must_wait(const Task& task, TimestampTz now) {
  if (!has_lent_source(roster_, task)) return would_overfill(roster_, task);
  timer_.set_by(now + kLockRetryTime);
  return true;
}

// For the first in the line.
Rivalry Stepper::rivals_of(std::span<const Turn> line) {
  const int priority = line.front().company.priority();
  Rivalry rivalry{{wall_}, {wall_}};
  rivalry.beside.timer.due = cut_for_others(line);
  const auto add_streams = [&](Rivals& rivals, const Task& task) {
    for (const catalog::Position& position : task.positions) {
      if (const stream::StreamLog* log = roster_.log_of(position.stream)) rivals.logs.insert(log);
    }
  };
  for (const auto& [view, task] : roster_.tasks()) {
    // Such a one is in the line, or cannot step.
    const bool awaits_turn = task.waiting_since && task.last_round != round_;
    if (task.effective_priority < priority || task.paused || awaits_turn) continue;
    Rivals& rivals = task.effective_priority > priority ? rivalry.above : rivalry.beside;
    if (task.wakes_at) rivals.timer.set_by(*task.wakes_at);
    if (task.is_in_trouble()) continue;
    if (task.waiting_since) rivals.timer.set_by(0);
    add_streams(rivals, task);
  }
  // These need no step here, but they do need a tick. One that is as dear has enough to do.
  for (const Oid view : roster_.lent()) {
    const Task& task = *roster_.find(view);
    if (task.priority > priority) add_streams(rivalry.above, task);
    if (task.priority == priority &&
        task.time_per_event * kDearFactor < line.front().company.time_per_event)
      add_streams(rivalry.beside, task);
  }
  for (const stream::StreamLog& log : roster_.logs()) {
    const Dormitory* dormitory = roster_.dormitory_of(log.stream);
    if (dormitory == nullptr || dormitory->is_empty() || dormitory->priority < priority) continue;
    (dormitory->priority > priority ? rivalry.above : rivalry.beside).logs.insert(&log);
  }
  return rivalry;
}

bool Stepper::run(const std::vector<Task*>& tasks) {
  if (tasks.empty()) return false;
  const std::vector<Turn> line = line_up(roster_, form_companies(roster_, tasks), urgent_);
  const Turn& first = line.front();
  if (std::exchange(priority_, first.priority) != first.priority)
    priority_since_ = GetCurrentTimestamp();
  const Rivalry rivalry = rivals_of(line);
  // Turns that do not feed each other go without a new choice, as long as that would be the dearer.
  const auto kind_of = [](const Turn& turn) {
    return std::tuple(turn.is_owed, turn.priority, turn.company.is_light(),
                      turn.company.tasks[0]->depth);
  };
  double work_left = kWorkForChoice * static_cast<double>(roster_.tasks().size());
  bool has_written = false;
  for (const Turn& turn : line) {
    if (kind_of(turn) != kind_of(first)) break;
    has_written = run_company(turn.company, rivalry) || has_written;
    if (turn.is_owed) continue;
    const TimestampTz now = GetCurrentTimestamp();
    const bool gives_way = now - priority_since_ > kBriefSliceTime && rivalry.above.have_work(now);
    if (!turn.company.is_light()) work_left -= turn.company.work();
    is_over_ = gives_way || !turn.company.is_light();
    if (gives_way || work_left < 0) break;
  }
  if (is_over_) timer_.set_by(0);
  return has_written;
}

bool Stepper::run_company(const Company& company, const Rivalry& rivalry) {
  bool has_written = false;
  for (std::span<Task* const> members = company.tasks; !members.empty();) {
    const std::span<Task* const> some = members.first(room_for(members));
    members = members.subspan(some.size());
    has_written = run_step(roster_, some, company.limit, wall_, rivalry) || has_written;
    const TimestampTz now = GetCurrentTimestamp();
    for (Task* task : some) {
      for (const catalog::Position& position : task->positions)
        streams_read_.insert(position.stream);
      task->last_round = round_;
      task->last_step_at = now;
      task->waiting_since.reset();
      if (task->whereabouts == Task::Whereabouts::kAwake && is_due(*task, now, false))
        timer_.set_by(0);
    }
  }
  return has_written;
}

}  // namespace weir::runtime
