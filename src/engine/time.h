// How far a stream has got in time. Times are microseconds from the year 2000, as in the server,
// and the least and the greatest number are the infinities.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "engine/no_postgres.h"

namespace weir::engine {

inline constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();
inline constexpr std::int64_t kDawn = std::numeric_limits<std::int64_t>::min();
inline constexpr std::int64_t kUnixEpoch = -946'684'800'000'000;

// An infinity stays, and what overflows becomes one.
inline std::int64_t add_time(std::int64_t time, std::int64_t duration) {
  std::int64_t sum = 0;
  if (time == kNever || time == kDawn) return time;
  if (__builtin_add_overflow(time, duration, &sum)) return duration > 0 ? kNever : kDawn;
  return sum;
}

// For a positive divisor.
template <typename Integer>
Integer floor_divide(Integer dividend, Integer divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

// The greatest time, up to this one, that is a whole number of steps from the Unix epoch.
inline std::int64_t floor_time(std::int64_t time, std::int64_t step) {
  const auto excess = static_cast<std::int64_t>((__int128{time} - kUnixEpoch) % step);
  return add_time(time, -(excess < 0 ? excess + step : excess));
}

// Both are in the terms of the stream's time column: for a timestamp without time zone, local.
struct Time {
  std::int64_t clock = kDawn;
  std::int64_t watermark = kDawn;

  bool operator==(const Time&) const = default;

  [[nodiscard]] Time latest(Time other) const {
    return {std::max(clock, other.clock), std::max(watermark, other.watermark)};
  }
};

// When a query next has something to do without an event: once the clock has reached the one, or
// the watermark the other.
struct Alarm {
  std::int64_t clock = kNever;
  std::int64_t watermark = kNever;

  bool operator==(const Alarm&) const = default;

  [[nodiscard]] bool rings_at(Time time) const {
    return time.clock >= clock || time.watermark >= watermark;
  }
  [[nodiscard]] Alarm earliest(Alarm other) const {
    return {std::min(clock, other.clock), std::min(watermark, other.watermark)};
  }
};

// A bound that follows the clock or the watermark: that, rounded down to a step, plus an offset.
// It has passed the times that are below it.
struct Horizon {
  enum class Of : std::uint8_t { kClock, kWatermark };
  Of of = Of::kClock;
  std::int64_t offset = 0;
  std::int64_t step = 1;

  [[nodiscard]] std::int64_t at(std::int64_t time) const {
    return add_time(step == 1 ? time : floor_time(time, step), offset);
  }
  [[nodiscard]] std::int64_t at(Time time) const {
    return at(of == Of::kClock ? time.clock : time.watermark);
  }

  [[nodiscard]] Alarm passing(std::int64_t time) const {
    const std::int64_t when = add_time(floor_time(add_time(time, -offset), step), step);
    return of == Of::kClock ? Alarm{.clock = when} : Alarm{.watermark = when};
  }
};

}  // namespace weir::engine
