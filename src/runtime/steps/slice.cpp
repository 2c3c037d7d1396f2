#include "runtime/steps/slice.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "stream/signals.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// In microseconds.
constexpr int64 kShortSliceTime = 20'000;
constexpr int64 kLongestSliceTime = 2'000'000;

constexpr int64 kReadingToWriting = 4;

}  // namespace

// A borrower does not tick, and so has no versions.
bool Rivals::have_work(TimestampTz now) const {
  return (timer.due && *timer.due <= now) ||
         std::ranges::any_of(logs, [&](const stream::StreamLog* log) {
           return log->version ? !stream::stream_changes(log->stream).unchanged_since(*log->version)
                               : stream::my_database().vouched != wall;
         });
}

Slice::Slice(std::span<Task* const> tasks, const Rivalry& rivalry)
    : rivalry_(rivalry), runs_(tasks.front()->runs) {
  int64 writing = 0;
  int64 all = 1;
  for (const Task* task : tasks) {
    writing += task->flush_time;
    all += std::max(task->turns_time, task->flush_time);
    if (const std::optional<int64> own = task->longest_step())
      longest_ = std::min(longest_.value_or(*own), *own);
  }
  // The dearer its writing was, the longer it reads; unless it is the whole step that must be
  // short.
  short_ = std::clamp(kReadingToWriting * writing, kShortSliceTime, kLongestSliceTime);
  const double reading = std::max(1 - static_cast<double>(writing) / static_cast<double>(all), 0.1);
  const auto part_of = [&](int64 time) {
    return std::llround(reading * static_cast<double>(time));
  };
  brief_ = part_of(kBriefSliceTime);
  if (longest_) longest_ = part_of(*longest_);
  // Once a task is known to be heavy, it can be lent or left before it has held up the others.
  full_ =
      std::ranges::all_of(tasks, &Task::is_timed) ? std::max(short_, kSliceTime) : kShortSliceTime;

  if (rivalry.above.exist()) {
    run_time_ = kBriefSliceTime / 2;
  } else if (rivalry.beside.exist()) {
    run_time_ = kShortSliceTime;
  }
  if (longest_) run_time_ = std::min(run_time_, *longest_ / 2);
}

void Slice::begin() { began_at_ = run_began_at_ = GetCurrentTimestamp(); }

Slice::Verdict Slice::after_run(int64 events) {
  const TimestampTz now = GetCurrentTimestamp();
  const int64 time = now - std::exchange(run_began_at_, now);
  // Some costs, such as that of asking a foreign server, are the same for a run of any length.
  if (events > 0) runs_.least_time = std::min(runs_.least_time, time);
  const int64 aim = std::max(run_time_, 2 * runs_.least_time);
  int64 next = runs_.events;
  if (time > 2 * aim) next = std::min(next, events * aim / time);
  if (time < aim && events >= next) next *= 2;
  runs_.events = static_cast<engine::Row>(std::clamp<int64>(next, 1, engine::kBatchRows));

  const int64 spent = now - began_at_;
  if ((spent > brief_ && rivalry_.above.have_work(now)) ||
      (spent > short_ && rivalry_.beside.have_work(now)) || (longest_ && spent > *longest_)) {
    return Verdict::kGiveWay;
  }
  return spent > full_ ? Verdict::kEnd : Verdict::kGoOn;
}

}  // namespace weir::runtime
