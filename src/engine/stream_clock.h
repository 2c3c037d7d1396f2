// A stream's clock and watermark between transactions, and how the wall clock moves them.
#pragma once

#include "engine/time_fold.h"

namespace weir::engine {

// A stream's options, in microseconds; kNever is "off".
struct ClockRules {
  std::int64_t slot = 0;  // of the event time in a stored batch; 0 for arrival time
  std::int64_t lateness = 0;
  std::int64_t idle_timeout = kNever;
  std::int64_t max_ahead = kNever;

  bool operator==(const ClockRules&) const = default;
};

// A reading of the wall clock.
struct Wall {
  std::int64_t time = kDawn;
  std::int64_t offset = 0;  // what to add, to have it in the terms of the time column
};

struct StreamClock {
  Time time;
  std::int64_t active_at = kDawn;  // the wall time of the last event or punctuation
  std::int64_t wall = kDawn;       // idleness up to here has been counted
  ClockRules rules;

  // Something is written at that wall time, and nothing was since the last call.
  void wake(std::int64_t now);

  // The fold for events that arrive then. Its time is the stream's just before them.
  [[nodiscard]] TimeFold fold_at(Wall arrival) const;

  // What the time will be then, if nothing is written.
  [[nodiscard]] Time at(Wall now) const;

  // The wall time at which that reaches the alarm, or kNever. `offset` is as in Wall.
  [[nodiscard]] std::int64_t wall_time_of(Alarm alarm, std::int64_t offset) const;

  // The time never goes back, but it starts afresh if it is now taken from elsewhere.
  void change_rules(const ClockRules& to, Wall now);

 private:
  void idle(std::int64_t until);
  [[nodiscard]] std::int64_t runs_from() const;
};

}  // namespace weir::engine
