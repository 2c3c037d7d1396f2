// The arithmetic of tumbling and hopping windows. Windows are half-open, and numbered by an index:
// neither start() nor end() ever falls as it rises. The windows that hold a time are those from
// first_ending_after() to last_holding(), and there are none if the first is the greater. Where the
// size equals the slide, end(i) == start(i + 1), so there is exactly one.
//
// In a time zone, a slide of more than an hour follows the local clock: a window starts when the
// clock first reaches or jumps past its local time. A window that the clock skips is empty, with
// start() == end(), and lies in no time's range. Shorter slides, and their sizes, are elapsed time
// in step with the local clock, so an hour that repeats has windows of its own.
//
// Nothing here reads a setting. All of it raises.
#pragma once

#include <optional>

#include "pg/server.h"

extern "C" {
#include "datatype/timestamp.h"
#include "pgtime.h"
}

namespace weir::pg {

// A positive interval: months or microseconds, and never both. A day counts as 24 hours.
struct WindowLength {
  int64 months = 0;
  int64 microseconds = 0;

  // Messages call it "the `argument` of `window`()". `interval` is null for an SQL null.
  static WindowLength of(const Interval* interval, const char* window, const char* argument);

  // With months of average length.
  [[nodiscard]] int64 roughly() const;

  bool operator==(const WindowLength&) const = default;
};

// Raises 22008 for an infinite time.
void check_window_time(int64 time);

class WindowGrid {
 public:
  struct Definition {
    WindowLength slide;
    WindowLength size;
    std::optional<int64> origin = std::nullopt;  // by default 1970-01-01 00:00 in the zone
    const char* timezone = nullptr;              // by default UTC
    bool naive = false;                          // the times are of type timestamp
  };
  explicit WindowGrid(const Definition& definition);

  // The last window that starts at or before `time`, and the first that ends after it.
  [[nodiscard]] int64 last_holding(int64 time) const;
  [[nodiscard]] int64 first_ending_after(int64 time) const;

  // These raise 22008 if the bound is outside the range of timestamps.
  [[nodiscard]] int64 start(int64 index) const;
  [[nodiscard]] int64 end(int64 index) const;

  bool operator==(const WindowGrid&) const = default;

  [[nodiscard]] WindowLength slide() const { return slide_; }
  [[nodiscard]] WindowLength size() const { return size_; }

  // start(i) == origin + i * slide, and end(i) == start(i) + size. For a time from `earliest` to
  // `latest`, time - origin - size does not overflow, and its windows' bounds are valid timestamps.
  struct Uniform {
    int64 origin, slide, size;
    int64 earliest, latest;
  };
  [[nodiscard]] std::optional<Uniform> uniform() const;

 private:
  [[nodiscard]] bool follows_local_clock() const;
  [[nodiscard]] int128 local_start(int64 index) const;
  [[nodiscard]] int128 unchecked_start(int64 index) const;
  [[nodiscard]] int128 unchecked_end(int64 index) const;
  [[nodiscard]] int64 index_near(int128 time) const;

  WindowLength slide_;
  WindowLength size_;
  int64 origin_ = 0;       // a local time
  pg_tz* zone_ = nullptr;  // the server keeps it for the life of the process
};

}  // namespace weir::pg
