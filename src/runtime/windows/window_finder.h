// The windows of a grid that hold a time. Times mostly come in runs that have the same ones, so it
// remembers its last answer, and how far that is good.
#pragma once

#include "engine/batch.h"
#include "pg/window_grid.h"

namespace weir::runtime {

class WindowFinder {
 public:
  explicit WindowFinder(const pg::WindowGrid& grid);

  // Throws for a time that is null, infinite or out of range.
  void find(const engine::Column& times, engine::Row row) {
    const auto time = static_cast<int64>(times.values[row]);
    if (time < from_ || time >= until_ || times.is_null(row)) look_up(times, row);
  }

  // Indexes. There is no window if the first is the greater.
  [[nodiscard]] int64 first() const { return first_; }
  [[nodiscard]] int64 last() const { return last_; }

  // Of any window that find() has given. These throw.
  [[nodiscard]] int64 start(int64 index) const {
    return uniform_ ? uniform_->origin + index * uniform_->slide : bounds(index).start;
  }
  [[nodiscard]] int64 end(int64 index) const {
    return uniform_ ? start(index) + uniform_->size : bounds(index).end;
  }

 private:
  struct Bounds {
    std::optional<int64> index;
    int64 start = 0;
    int64 end = 0;
  };

  void look_up(const engine::Column& times, engine::Row row);
  const Bounds& bounds(int64 index) const;

  const pg::WindowGrid& grid_;
  std::optional<pg::WindowGrid::Uniform> uniform_;
  int64 from_ = 0;
  int64 until_ = 0;
  int64 first_ = 0;
  int64 last_ = 0;
  mutable std::array<Bounds, 32> known_{};
};

}  // namespace weir::runtime
