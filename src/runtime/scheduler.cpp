#include "runtime/scheduler.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "runtime/abandoned_steps.h"
#include "runtime/chains.h"
#include "runtime/dead_letters.h"
#include "runtime/faults.h"
#include "runtime/step.h"
#include "stream/fail_points.h"
#include "stream/followers.h"
#include "stream/signals.h"

extern "C" {
#include "mb/pg_wchar.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// In microseconds.
constexpr int64 kBetweenUpkeeps = USECS_PER_SEC;
constexpr int64 kAlarmGrain = 10'000;  // alarms this close together ring as one
constexpr int64 kFirstBackoff = 5'000;
constexpr int64 kLongestBackoff = 10 * USECS_PER_SEC;

// DDL can pull an object from under a round. An error counts only if it comes this many times.
constexpr int kTriesBeforeReport = 3;

template <typename Body>
void in_transaction(Body body) {
  if (const auto error = pg::try_transaction(body)) throw pg::Error(*error);
}

}  // namespace

void Scheduler::run_round() {
  stream::Database& database = stream::my_database();
  const uint64 ticket = database.tickets;
  const bool urgent = database.urgent.exchange(false);
  next_round_.reset();
  jobless_ = false;
  std::optional<pg::Error> error;
  try {
    // A ticket promises that all that was committed before it has its place.
    wall_ = GetCurrentTimestamp();
    tick();
    sequencer_.vouch_for(wall_);
    if (round_ == 0) recall_abandoned_steps(roster_);
    run_steps(urgent);
    keep_up(urgent);
    jobless_ = roster_.logs().empty();
    failed_rounds_ = 0;
  } catch (...) {
    error = pg::Error::current();
  }
  if (error) {
    roster_.forget_logs();
    sequencer_ = {};
    come_back_by(GetCurrentTimestamp() +
                 std::min(kFirstBackoff << std::min(failed_rounds_++, 20), kLongestBackoff));
    if (is_conflict(*error) || failed_rounds_ < kTriesBeforeReport) {
      if (urgent) database.urgent = true;
      return;
    }
    pg::call([&] {
      ereport(WARNING, errcode(error->sqlstate()), errmsg("pg_weir worker: %s", error->what()));
    });
  }
  publish(ticket, error);
}

void Scheduler::come_back_by(TimestampTz time) {
  next_round_ = std::min(next_round_.value_or(time), time);
}

void Scheduler::tick() {
  while (!place_some()) pg::check_for_interrupts();
}

bool Scheduler::place_some() {
  bool complete = true;
  if (!roster_.may_be_stale() && !sequencer_.has_work(roster_.logs())) return complete;
  std::vector<Oid> moved;
  in_transaction([&] {
    sequencer_.take_snapshot(roster_.logs());
    if (roster_.may_be_stale()) {
      roster_.reload();
      std::erase_if(upkeep_,
                    [&](const auto& entry) { return roster_.log_of(entry.first) == nullptr; });
      for (const stream::StreamLog& log : roster_.logs()) note_activity(log.stream);
    }
    if (roster_.logs().empty()) {
      sequencer_ = {};
      return;
    }
    const auto progress = [](const stream::StreamLog& log) {
      return std::pair(log.head.events, log.head.clock.active_at);
    };
    std::vector<std::pair<int64, TimestampTz>> heads;
    for (const stream::StreamLog& log : roster_.logs()) heads.push_back(progress(log));
    complete = sequencer_.place(roster_.logs());
    for (std::size_t i = 0; const stream::StreamLog& log : roster_.logs()) {
      if (progress(log) != heads[i++]) moved.push_back(log.stream);
    }
    stream::pass(stream::FailPoint::kTickPlaced);
  });
  for (const Oid stream : moved) {
    note_activity(stream);
    pg::call([&] { stream::announce_arrivals(stream); });
  }
  return complete;
}

bool Scheduler::alarm_rings(const catalog::Position& position, bool urgent) {
  const engine::Alarm alarm = position.alarm;
  if (alarm == engine::Alarm{}) return false;
  const stream::StreamLog& log = *roster_.log_of(position.stream);
  const TimestampTz wall = urgent ? wall_ : engine::floor_time(wall_, kAlarmGrain);
  if (alarm.rings_at(log.time_at(wall))) return true;
  const TimestampTz time =
      pg::call([&] { return log.timekeeping.wake_time(log.head.clock, alarm, wall); });
  if (time < END_TIMESTAMP) {
    come_back_by(engine::floor_time(std::max(time, wall_ + 1) - 1, kAlarmGrain) + kAlarmGrain);
  }
  return false;
}

bool Scheduler::is_due(Task& task, TimestampTz now, bool urgent) {
  if (task.paused || task.positions.empty()) return false;
  bool is_behind = false;
  bool rings = false;
  for (const catalog::Position& position : task.positions) {
    const stream::StreamLog* log = roster_.log_of(position.stream);
    if (log == nullptr) return false;
    is_behind = is_behind || !position.next.reaches(log->head.end());
    rings = alarm_rings(position, urgent) || rings;
  }
  if (!is_behind) task.reached = sequencer_.next_place();
  if (rings || is_behind) {
    const TimestampTz time = task.every ? task.positions[0].stepped_at + *task.every : now;
    if (urgent || time <= now) {
      task.due.clear();
      for (const catalog::Position& position : task.positions)
        task.due.push_back(roster_.log_of(position.stream)->head);
      task.due_before = sequencer_.next_place();
    } else {
      come_back_by(time);
      rings = false;
    }
  }
  if (task.has_read_what_is_due() && !rings && task.seeded && !task.has_retries &&
      !task.has_error) {
    task.awaited.reset();
    return false;
  }
  if ((!task.is_resting() && urgent) || task.not_before <= now) return true;
  come_back_by(task.not_before);
  return false;
}

void Scheduler::run_steps(bool urgent) {
  ++round_;
  std::vector<Oid> held_back;
  for (std::vector<Task*> tasks; !(tasks = next_in_line(urgent)).empty();) {
    std::erase_if(tasks, [&](const Task* task) {
      const bool must_wait = would_overfill(roster_, *task);
      if (must_wait) held_back.push_back(task->view);
      return must_wait;
    });
    if (run_together(tasks)) tick();
  }
  // Whatever a reader is still waiting for has its own timer.
  for (const Oid view : held_back) {
    const auto task = roster_.tasks().find(view);
    if (task != roster_.tasks().end() && !would_overfill(roster_, task->second)) come_back_by(0);
  }
}

// Of the tasks that are due and have not had their turn in this round, those of the least depth.
std::vector<Task*> Scheduler::next_in_line(bool urgent) {
  std::vector<Task*> due;
  const TimestampTz now = GetCurrentTimestamp();
  for (auto& [view, task] : roster_.tasks()) {
    if (task.last_round != round_ && is_due(task, now, urgent)) due.push_back(&task);
  }
  if (due.size() > 1)
    std::erase_if(due,
                  [&](Task* task) { return learn_locks(*task) && !is_due(*task, now, urgent); });
  if (due.empty()) return due;
  link_chains(roster_.tasks());
  const int depth = std::ranges::min(due, {}, &Task::depth)->depth;
  std::erase_if(due, [&](const Task* task) { return task->depth > depth; });
  for (Task* task : due) task->last_round = round_;
  return due;
}

bool Scheduler::run_together(const std::vector<Task*>& tasks) {
  // Queries that have the same to read share the scan. One that has had errors goes alone, so that
  // its next one costs the others nothing.
  using Start = std::tuple<Oid, int64, int64>;
  using Company = std::tuple<std::vector<Start>, stream::Place, Oid>;
  std::map<Company, std::vector<Task*>> steps;
  for (Task* task : tasks) {
    std::vector<Start> starts;
    for (const catalog::Position& position : task->positions)
      starts.emplace_back(position.stream, position.next.events, position.next.marks);
    const bool alone =
        task->careful_steps > 0 || task->failures > 0 || task->stop || task->has_error;
    const stream::Place limit = task->has_read_what_is_due()
                                    ? stream::Place{}
                                    : std::min(task->due_before, sources_reach(roster_, *task));
    steps[{std::move(starts), limit, alone ? task->view : InvalidOid}].push_back(task);
  }
  bool has_written = false;
  for (const auto& [company, members] : steps) {
    has_written = run_step(roster_, members, std::get<1>(company), wall_) || has_written;
    for (const Start& start : std::get<0>(company)) note_activity(std::get<0>(start));
    for (Task* task : members) {
      if (is_due(*task, GetCurrentTimestamp(), false)) come_back_by(0);
    }
  }
  return has_written;
}

void Scheduler::note_activity(Oid stream) {
  Upkeep& upkeep = upkeep_[stream];
  upkeep.due = std::min(upkeep.due.value_or(DT_NOEND), upkeep.last + kBetweenUpkeeps);
  upkeep.has_news = true;
}

void Scheduler::keep_up(bool urgent) {
  const TimestampTz now = GetCurrentTimestamp();
  for (const stream::StreamLog& log : roster_.logs()) {
    Upkeep& upkeep = upkeep_[log.stream];
    if ((upkeep.due && *upkeep.due <= now) || (urgent && upkeep.has_news)) {
      std::optional<TimestampTz> due;
      in_transaction([&] {
        due = pg::call([&] { return upkeep.retention.maintain(log); });
        stream::pass(stream::FailPoint::kRetentionDone);
      });
      upkeep.due = due;
      upkeep.last = now;
      upkeep.has_news = false;
    }
    if (upkeep.due) come_back_by(*upkeep.due);
  }
  if (roster_.logs().empty()) return;

  if (std::exchange(letters_seen_, dead_letters_recorded()) != dead_letters_recorded() &&
      !letters_due_) {
    letters_due_ = now;
  }
  if (letters_due_ && *letters_due_ <= now) {
    in_transaction([&] { letters_due_ = pg::call(expire_dead_letters); });
  }
  if (letters_due_) come_back_by(*letters_due_);
}

void Scheduler::publish(uint64 ticket, const std::optional<pg::Error>& error) {
  stream::Database& database = stream::my_database();
  if (database.served == ticket) return;
  decltype(database.awaited_locks) locks{};
  auto* end = locks.begin();
  for (const auto& [view, task] : roster_.tasks()) {
    if (task.awaited && !task.paused && end != locks.end() &&
        std::find(locks.begin(), end, *task.awaited) == end) {
      *end++ = *task.awaited;
    }
  }
  pg::call([&] {
    LWLockAcquire(stream::signals().lock, LW_EXCLUSIVE);
    database.awaited_locks = locks;
    database.error_code = error ? error->sqlstate() : 0;
    const char* message = error ? error->what() : "";
    const int length = pg_mbcliplen(message, static_cast<int>(strlen(message)),
                                    static_cast<int>(database.error_message.size()) - 1);
    strlcpy(database.error_message.data(), message, length + 1);
    LWLockRelease(stream::signals().lock);
    database.served = ticket;
    ConditionVariableBroadcast(&database.round_ended);
  });
}

}  // namespace weir::runtime
