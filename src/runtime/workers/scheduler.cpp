#include "runtime/workers/scheduler.h"

#include <algorithm>
#include <utility>

#include "pg/transaction.h"
#include "runtime/dead_letters.h"
#include "runtime/faults.h"
#include "runtime/steps/dormancy.h"
#include "runtime/steps/stepper.h"
#include "runtime/workers/abandoned_steps.h"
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
constexpr int64 kLull = 2 * USECS_PER_SEC;
constexpr int64 kFirstBackoff = 5'000;
constexpr int64 kLongestBackoff = 10 * USECS_PER_SEC;

// DDL can pull an object from under a round. An error counts only if it comes this many times.
constexpr int kTriesBeforeReport = 3;

}  // namespace

void Scheduler::run_round() {
  stream::Database& database = stream::my_database();
  const uint64 ticket = database.tickets;
  const bool urgent = database.urgent.exchange(false);
  timer_ = {};
  jobless_ = false;
  std::optional<pg::Error> error;
  try {
    // A ticket promises that all that was committed before it has its place.
    wall_ = GetCurrentTimestamp();
    tick();
    sequencer_.vouch_for(wall_);
    if (std::exchange(is_first_round_, false)) {
      for (auto& [view, task] : roster_.tasks()) recall_abandoned_step(task);
    }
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
    timer_.set_by(GetCurrentTimestamp() +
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

void Scheduler::tick() {
  while (!place_some()) pg::check_for_interrupts();
  roster_.next_place = sequencer_.next_place();
}

bool Scheduler::place_some() {
  bool complete = true;
  if (!roster_.may_be_stale() && !sequencer_.has_work(roster_.logs())) return complete;
  std::vector<Oid> moved;
  pg::in_transaction([&] {
    sequencer_.take_snapshot(roster_.logs());
    stream::pass(stream::FailPoint::kTickBegun);
    if (roster_.may_be_stale()) {
      const bool knew_a_stream = roster_.reload();
      std::erase_if(upkeep_,
                    [&](const auto& entry) { return roster_.log_of(entry.first) == nullptr; });
      for (const stream::StreamLog& log : roster_.logs()) note_activity(log.stream);
      if (!knew_a_stream) {
        // Under a snapshot from before a restore ended, its events would be placed a second time.
        sequencer_ = {};
        complete = roster_.logs().empty();
        return;
      }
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
    last_arrival_ = wall_;
    note_activity(stream);
    pg::call([&] { stream::announce_arrivals(stream); });
  }
  return complete;
}

void Scheduler::run_steps(bool urgent) {
  std::set<Oid> streams_read;
  // A borrower does not say when it has recorded a dead letter.
  if (lender_.has_loans() && !letters_due_) letters_due_ = wall_ + kBetweenUpkeeps;
  lender_.collect(streams_read);
  lender_.announce(wall_);
  examine_newcomers(roster_);
  Stepper stepper(roster_, timer_, wall_, urgent);
  for (;;) {
    scout_ahead(roster_, timer_);
    std::vector<Task*> tasks = stepper.next_in_line();
    if (tasks.empty()) break;
    lender_.share_out(tasks, wall_ - last_arrival_ < kLull);
    if (stepper.run(tasks)) tick();
  }
  streams_read.merge(stepper.finish());
  for (const Oid stream : store_floors(roster_, timer_)) streams_read.insert(stream);
  for (const Oid stream : streams_read) note_activity(stream);
  // A borrower that could not even start says nothing.
  if (lender_.has_loans()) timer_.set_by(GetCurrentTimestamp() + kBetweenUpkeeps);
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
      pg::in_transaction([&] {
        due = pg::call([&] { return upkeep.retention.maintain(log); });
        stream::pass(stream::FailPoint::kRetentionDone);
      });
      upkeep.due = due;
      upkeep.last = now;
      upkeep.has_news = false;
    }
    if (upkeep.due) timer_.set_by(*upkeep.due);
  }
  if (roster_.logs().empty()) return;

  if (std::exchange(letters_seen_, dead_letters_recorded()) != dead_letters_recorded() &&
      !letters_due_) {
    letters_due_ = now;
  }
  if (letters_due_ && *letters_due_ <= now) {
    pg::in_transaction([&] { letters_due_ = pg::call(expire_dead_letters); });
  }
  if (letters_due_) timer_.set_by(*letters_due_);
}

void Scheduler::publish(uint64 ticket, const std::optional<pg::Error>& error) {
  stream::Database& database = stream::my_database();
  if (database.served == ticket) return;
  decltype(database.awaited_locks) locks{};
  auto* end = locks.begin();
  const auto add = [&](std::optional<pg::RelationLock> lock) {
    if (lock && end != locks.end() && std::find(locks.begin(), end, *lock) == end) *end++ = *lock;
  };
  for (const auto& [view, task] : roster_.tasks()) {
    if (!task.paused) add(task.awaited);
  }
  for (const stream::StreamLog& log : roster_.logs())
    add(roster_.dormitory_of(log.stream)->awaited);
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
