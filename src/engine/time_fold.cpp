#include "engine/time_fold.h"

namespace weir::engine {
namespace {

std::int64_t if_counted(Word event, std::int64_t limit) {
  const auto time = static_cast<std::int64_t>(event);
  return time <= limit ? time : kDawn;
}

}  // namespace

std::int64_t TimeFold::greatest(std::span<const Word> events) const {
  std::int64_t found = kDawn;
  for (const Word event : events) found = std::max(found, if_counted(event, limit));
  return found;
}

void TimeFold::fill_clocks(std::span<const Word> events, Word* clocks) const {
  const std::int64_t last = limit;
  std::int64_t clock = time.clock;
  for (const Word event : events) {
    clock = std::max(clock, if_counted(event, last));
    *clocks++ = clock;
  }
}

void TimeFold::fill_watermarks(std::span<const Word> clocks, Word* watermarks) const {
  const TimeFold fold = *this;
  for (const Word clock : clocks) {
    const std::int64_t followed = std::min(static_cast<std::int64_t>(clock), fold.ceiling);
    const std::int64_t behind = std::max(followed, kDawn + fold.lateness) - fold.lateness;
    *watermarks++ = std::max(behind, fold.time.watermark);
  }
}

}  // namespace weir::engine
