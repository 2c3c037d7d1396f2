#include "engine/stream_clock.h"

namespace weir::engine {

// The wall time from which the clock runs by itself.
std::int64_t StreamClock::runs_from() const {
  if (rules.slot == 0 || rules.idle_timeout == kNever || time.clock == kDawn) return kNever;
  return std::max(add_time(active_at, rules.idle_timeout), wall);
}

void StreamClock::idle(std::int64_t until) {
  if (until > runs_from()) time.clock = add_time(time.clock, until - runs_from());
  wall = std::max(wall, until);
}

void StreamClock::wake(std::int64_t now) {
  idle(now);
  active_at = wall;
}

TimeFold StreamClock::fold_at(Wall arrival) const {
  TimeFold fold{time};
  if (rules.slot == 0) {
    fold.punctuate(arrival.time);
    return fold;
  }
  fold.lateness = rules.lateness;
  fold.limit = kNever - 1;
  if (rules.max_ahead != kNever) {
    fold.ceiling = add_time(arrival.time, arrival.offset);
    fold.limit = add_time(fold.ceiling, rules.max_ahead);
  }
  fold.count(kDawn);
  return fold;
}

Time StreamClock::at(Wall now) const {
  StreamClock later = *this;
  later.idle(now.time);
  return later.fold_at(now).time;
}

std::int64_t StreamClock::wall_time_of(Alarm alarm, std::int64_t offset) const {
  if (alarm.rings_at(time)) return kDawn;
  if (rules.slot == 0) return std::min(alarm.clock, alarm.watermark);
  const auto clock_reaches = [&](std::int64_t wanted) {
    std::int64_t distance = 0;
    if (wanted <= time.clock) return kDawn;
    if (wanted == kNever || __builtin_sub_overflow(wanted, time.clock, &distance)) return kNever;
    return add_time(runs_from(), distance);
  };
  const std::int64_t needed = add_time(alarm.watermark, rules.lateness);
  const std::int64_t uncapped = rules.max_ahead == kNever ? kDawn : add_time(needed, -offset);
  return std::min(clock_reaches(alarm.clock), std::max(clock_reaches(needed), uncapped));
}

void StreamClock::change_rules(const ClockRules& to, Wall now) {
  time = to.slot == rules.slot ? at(now) : Time{};
  wall = std::max(wall, now.time);
  rules = to;
}

}  // namespace weir::engine
