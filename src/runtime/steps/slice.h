// How long a step reads. One that is behind reads on, so that a hot group is written once for many
// events; but it ends early for another query that should not wait. It can end only between
// transactions.
#pragma once

#include <optional>
#include <set>
#include <span>

#include "pg/timer.h"
#include "runtime/steps/task.h"
#include "stream/sequencer.h"

namespace weir::runtime {

// In microseconds: how long a step reads if writing is cheap, if nobody waits and if a query of
// higher priority does.
inline constexpr int64 kSliceTime = 250'000;
inline constexpr int64 kBriefSliceTime = 5'000;

// Some queries that may come to have work while a step runs.
struct Rivals {
  TimestampTz wall = 0;  // as for the Stepper
  std::set<const stream::StreamLog*> logs = {};
  pg::Timer timer = {};

  [[nodiscard]] bool exist() const { return !logs.empty() || timer.due; }
  [[nodiscard]] bool have_work(TimestampTz now) const;
};

struct Rivalry {
  Rivals above;  // in priority
  Rivals beside;
};

// The arguments must outlive it.
class Slice {
 public:
  Slice(std::span<Task* const> tasks, const Rivalry& rivalry);

  // Before the first run of events is read.
  void begin();

  // A run is to end with the transaction in which it has this many, so that none takes long.
  [[nodiscard]] engine::Row run_events() const { return runs_.events; }

  // kEnd lets it finish what it has begun, and kGiveWay does not.
  enum class Verdict : std::uint8_t { kGoOn, kEnd, kGiveWay };
  Verdict after_run(int64 events);

 private:
  const Rivalry& rivalry_;
  Task::Runs& runs_;
  int64 run_time_ = kSliceTime;

  // Its length: if nobody waits, beside a rival with work, below one, and for its own max_lag.
  int64 full_;
  int64 short_;
  int64 brief_;
  std::optional<int64> longest_;

  TimestampTz began_at_ = 0;
  TimestampTz run_began_at_ = 0;
};

}  // namespace weir::runtime
