// A time zone's offsets from UTC, in the years from 1900 to 2199. Kernels leave all other times,
// the infinities among them, to the server, and so none of their arithmetic can overflow.
#pragma once

#include <optional>
#include <vector>

#include "engine/time.h"

namespace weir::engine {

inline constexpr std::int64_t kSecond = 1'000'000;
inline constexpr std::int64_t kMinute = 60 * kSecond;
inline constexpr std::int64_t kHour = 60 * kMinute;
inline constexpr std::int64_t kDay = 24 * kHour;

class TimeZone {
 public:
  static constexpr std::int64_t kBegin = -36'524 * kDay;
  static constexpr std::int64_t kEnd = 73'049 * kDay;

  static bool covers(std::int64_t time) { return time >= kBegin && time < kEnd; }

  // A stretch of UTC, which starts where the one before it ends.
  struct Period {
    std::int64_t end = kEnd;
    std::int64_t offset = 0;
  };

  // The first starts at kBegin, and the last ends at kEnd. With none, no time can be converted.
  explicit TimeZone(std::vector<Period> periods) : periods_(std::move(periods)) {}

  // Also serves for a timestamp without time zone.
  static const TimeZone& utc();

 private:
  friend class LocalClock;
  std::vector<Period> periods_;
};

// Converts times, quickly while they stay in one period.
class LocalClock {
 public:
  explicit LocalClock(const TimeZone& zone) : periods_(zone.periods_) {}

  std::optional<std::int64_t> local(std::int64_t utc) {
    if (!move_to(utc)) return std::nullopt;
    return utc + offset_;
  }

  // Nothing for a time that the clock skips or shows twice.
  std::optional<std::int64_t> utc(std::int64_t local);

 private:
  bool move_to(std::int64_t utc) { return (utc >= begin_ && utc < end_) || search(utc); }
  bool search(std::int64_t utc);

  const std::vector<TimeZone::Period>& periods_;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
  std::int64_t offset_ = 0;
  std::int64_t next_offset_ = 0;
};

}  // namespace weir::engine
