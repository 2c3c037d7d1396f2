#include "engine/kernels/time_zone.h"

namespace weir::engine {

const TimeZone& TimeZone::utc() {
  static const TimeZone zone({Period{}});
  return zone;
}

bool LocalClock::search(std::int64_t utc) {
  if (!TimeZone::covers(utc) || periods_.empty()) return false;
  const auto period = std::ranges::upper_bound(periods_, utc, {}, &TimeZone::Period::end);
  begin_ = period == periods_.begin() ? TimeZone::kBegin : period[-1].end;
  end_ = period->end;
  offset_ = period->offset;
  next_offset_ = period + 1 == periods_.end() ? offset_ : period[1].offset;
  return true;
}

// Like the server, this weighs only the first change after the same time on the day before.
std::optional<std::int64_t> LocalClock::utc(std::int64_t local) {
  if (!TimeZone::covers(local + kDay) || !move_to(local - kDay)) return std::nullopt;
  const std::int64_t before = local - offset_;
  const std::int64_t after = local - next_offset_;
  if (std::max(before, after) < end_) return before;
  if (std::min(before, after) >= end_) return after;
  return std::nullopt;
}

}  // namespace weir::engine
