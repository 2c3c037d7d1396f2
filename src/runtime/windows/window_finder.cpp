#include "runtime/windows/window_finder.h"

#include <algorithm>

#include "engine/time.h"
#include "pg/error.h"

namespace weir::runtime {

WindowFinder::WindowFinder(const pg::WindowGrid& grid)
    : grid_(grid), uniform_(pg::call([&] { return grid.uniform(); })) {}

void WindowFinder::look_up(const engine::Column& times, engine::Row row) {
  const auto time = static_cast<int64>(times.values[row]);
  until_ = from_;
  if (!times.is_null(row) && uniform_ && time >= uniform_->earliest && time <= uniform_->latest) {
    last_ = engine::floor_divide(time - uniform_->origin, uniform_->slide);
    first_ = engine::floor_divide(time - uniform_->origin - uniform_->size, uniform_->slide) + 1;
    from_ = std::max({start(last_), end(first_ - 1), uniform_->earliest});
    until_ = std::min({start(last_ + 1), end(first_), uniform_->latest});
    return;
  }
  pg::call([&] {
    if (times.is_null(row)) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("a null time is in no window"),
              errhint("Leave such events out with WHERE, in a WITH query below the window."));
    }
    first_ = grid_.first_ending_after(time);
    last_ = grid_.last_holding(time);
    if (first_ > last_) return;
    // These also raise if a bound is out of range.
    const int64 start = std::max(grid_.start(first_), grid_.start(last_));
    const int64 end = std::min(grid_.end(first_), grid_.end(last_));
    if (grid_.slide() != grid_.size()) return;
    from_ = start;
    until_ = end;
  });
}

const WindowFinder::Bounds& WindowFinder::bounds(int64 index) const {
  Bounds& known = known_[static_cast<uint64>(index) % known_.size()];
  if (known.index != index)
    known = pg::call([&] { return Bounds{index, grid_.start(index), grid_.end(index)}; });
  return known;
}

}  // namespace weir::runtime
