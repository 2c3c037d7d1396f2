// How events that arrive together move their stream's clock and watermark. The sequencer folds each
// transaction's greatest time, and a reader each event's; both come to the same result.
#pragma once

#include "engine/batch.h"
#include "engine/time.h"

namespace weir::engine {

struct TimeFold {
  Time time;
  std::int64_t limit = kDawn;     // a later event does not count; below kNever
  std::int64_t ceiling = kNever;  // the watermark follows the clock only this far
  std::int64_t lateness = 0;

  bool operator==(const TimeFold&) const = default;

  void count(std::int64_t event) {
    if (event <= limit) time.clock = std::max(time.clock, event);
    time.watermark = std::max(time.watermark, add_time(std::min(time.clock, ceiling), -lateness));
  }
  void punctuate(std::int64_t at) { time = time.latest({at, at}); }

  // The greatest of these times that counts, or kDawn.
  [[nodiscard]] std::int64_t greatest(std::span<const Word> events) const;

  // Writes the clock as it is after each event.
  void fill_clocks(std::span<const Word> events, Word* clocks) const;

  // Writes the watermark that goes with each of those clocks.
  void fill_watermarks(std::span<const Word> clocks, Word* watermarks) const;
};

}  // namespace weir::engine
