// tumble(), hop() and tilt(): gives each row the bounds of its windows. It has no state.

#include <algorithm>
#include <utility>

#include "engine/column_ops.h"
#include "engine/selection.h"
#include "plan/time_stages.h"
#include "runtime/operators.h"
#include "runtime/steps/common_work.h"
#include "runtime/windows/window_finder.h"

namespace weir::runtime {
namespace {

using engine::Row;
using engine::Word;

// The watermark at which a window with this end closes. Raises.
int64 closing_time(const plan::FixedWindows& windows, int64 end) {
  if (windows.below == nullptr) return end;
  const pg::WindowGrid& below = windows.below->grids[0];
  const int64 last =
      windows.by_end_below ? below.first_ending_after(end - 1) - 1 : below.last_holding(end - 1);
  return std::max(end, closing_time(*windows.below, below.end(last)));
}

// A level keeps a window until the next level's window after the one around it is over. Raises.
int64 expiry_time(const plan::FixedWindows& windows, int level, int64 start) {
  if (level + 1 == windows.grids.size()) return engine::kNever;
  const pg::WindowGrid& next = windows.grids[level + 1];
  return next.end(next.last_holding(next.end(next.last_holding(start))));
}

class FixedWindows final : public Relay {
 public:
  FixedWindows(const plan::FixedWindows& windows, Operator& next, Context& context)
      : Relay(context, windows.name, next), windows_(windows) {
    for (const pg::WindowGrid& grid : windows.grids) levels_.push_back({WindowFinder(grid)});
    if (!windows.is_tumbling || windows.below != nullptr || windows.expires >= 0) return;
    static_assert(std::has_unique_object_representations_v<pg::WindowGrid>);
    const std::string grid(reinterpret_cast<const char*>(&windows.grids[0]),
                           sizeof(pg::WindowGrid));
    common_ = CommonWork::named("tumble " + grid);
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    if (!windows_.is_tumbling) return repeat(batch, allocate(engine::kBatchRows, arena), arena);
    if (!common_) return emit(batch, tumble(batch, arena), arena);
    const auto compute = [&](engine::Arena& memory) {
      const Bounds bounds = tumble(batch, memory);
      return CommonWork::Result{{{{bounds.start}, {bounds.end}}}};
    };
    const auto [start, end] = CommonWork::once(common_, batch.columns.subspan(windows_.time, 1),
                                               batch, batch.selection, arena, compute)
                                  .columns;
    batch.columns[windows_.start] = start;
    batch.columns[windows_.end] = end;
    next_.push(batch, arena);
  }

 private:
  struct Bounds {
    Word* start;
    Word* end;
    Word* closes;
    Word* expires;
    Word* granularity;
  };
  struct Level {
    WindowFinder finder;
    std::optional<int64> index = {};  // of the window that the rest belong to
    int64 closes = 0;
    int64 expires = 0;
  };

  static Bounds allocate(Row rows, engine::Arena& arena) {
    const auto column = [&] { return arena.allocate<Word>(rows); };
    return {column(), column(), column(), column(), column()};
  }

  Bounds tumble(const engine::Batch& batch, engine::Arena& arena) {
    const Bounds bounds = allocate(batch.rows, arena);
    const engine::Column times = batch.columns[windows_.time];
    WindowFinder& finder = levels_[0].finder;
    for (const Row row : batch.selection) {
      finder.find(times, row);
      set(bounds, row, 0, finder.last());
    }
    return bounds;
  }

  void repeat(const engine::Batch& batch, const Bounds& bounds, engine::Arena& arena) {
    auto* sources = arena.allocate<Row>(engine::kBatchRows);
    Row count = 0;
    const auto emit_rows = [&] {
      pg::check_for_interrupts();
      const engine::Arena::Mark mark = arena.mark();
      emit(engine::repeat_rows(batch, {sources, std::exchange(count, 0)}, arena), bounds, arena);
      arena.rewind(mark);
    };
    // A bad time is cheaper to set aside before any row has gone on.
    for (int level = 0; windows_.time >= 0 && level < windows_.grids.size(); ++level) {
      for (const Row row : batch.selection) range_of(batch, row, level);
    }
    for (const Row row : batch.selection) {
      for (int level = 0; level < windows_.grids.size(); ++level) {
        for (auto [index, last] = range_of(batch, row, level); index <= last; ++index) {
          set(bounds, count, level, index);
          sources[count] = row;
          if (bounds.start[count] != bounds.end[count] && ++count == engine::kBatchRows)
            emit_rows();
        }
      }
    }
    if (count > 0) emit_rows();
  }

  std::pair<int64, int64> range_of(const engine::Batch& batch, Row row, int level) {
    if (windows_.time < 0)
      return {batch.columns[windows_.first].values[row], batch.columns[windows_.last].values[row]};
    WindowFinder& finder = levels_[level].finder;
    finder.find(batch.columns[windows_.time], row);
    return {finder.first(), finder.last()};
  }

  void set(const Bounds& bounds, Row row, int number, int64 index) {
    Level& level = levels_[number];
    bounds.start[row] = level.finder.start(index);
    bounds.end[row] = level.finder.end(index);
    if (windows_.below == nullptr && windows_.expires < 0) return;
    if (level.index != index) {
      level.index.reset();
      pg::call([&] {
        level.closes = closing_time(windows_, static_cast<int64>(bounds.end[row]));
        level.expires = expiry_time(windows_, number, static_cast<int64>(bounds.start[row]));
      });
      level.index = index;
    }
    bounds.closes[row] = level.closes;
    bounds.expires[row] = level.expires;
    if (windows_.granularity >= 0) bounds.granularity[row] = windows_.levels[number]->constvalue;
  }

  void emit(const engine::Batch& batch, const Bounds& bounds, engine::Arena& arena) {
    batch.columns[windows_.start] = {bounds.start};
    batch.columns[windows_.end] = {bounds.end};
    if (windows_.below != nullptr) batch.columns[windows_.closes] = {bounds.closes};
    if (windows_.expires >= 0) {
      batch.columns[windows_.expires] = {bounds.expires};
      batch.columns[windows_.granularity] = {bounds.granularity};
    }
    next_.push(batch, arena);
  }

  const plan::FixedWindows& windows_;
  std::vector<Level> levels_;
  std::shared_ptr<CommonWork> common_;  // for a plain tumble
};

// The times in a pane are in the same windows, and its start stands for them all.
class HopPane final : public Relay {
 public:
  HopPane(const plan::HopPane& pane, Operator& next, Context& context)
      : Relay(context, "find pane", next), pane_(pane), finder_(pane.windows->grids[0]) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    auto* panes = arena.allocate<Word>(batch.rows);
    auto* first_open = arena.allocate<Word>(batch.rows);
    engine::Batch kept = batch;
    kept.selection = engine::keep_rows(batch.selection, arena, [&](Row row) {
      finder_.find(batch.columns[pane_.time], row);
      panes[row] = std::max(finder_.start(finder_.last()), finder_.end(finder_.first() - 1));
      const int64 first = first_open_window(batch, row);
      first_open[row] = first == finder_.first() ? engine::kDawn : first;
      return first <= finder_.last();
    });
    batch.columns[pane_.pane] = {panes};
    batch.columns[pane_.first_open] = {first_open};
    if (!kept.selection.empty()) next_.push(kept, arena);
  }

 private:
  int64 first_open_window(const engine::Batch& batch, Row row) {
    int64 first = finder_.first();
    for (const plan::Late* late : pane_.lates) {
      const int64 horizon =
          late->horizon.at(static_cast<int64>(batch.columns[late->now].values[row]));
      const int64 bound =
          late->value == pane_.windows->start ? finder_.start(first) : finder_.end(first);
      if (bound >= horizon) continue;
      context_.note_late(batch.columns[late->event].values[row], late->message);
      const int128 passed = (int128{horizon} - bound - 1) / pane_.grid.slide + 1;
      if (passed > finder_.last() - first) return finder_.last() + 1;
      first += static_cast<int64>(passed);
    }
    return first;
  }

  const plan::HopPane& pane_;
  WindowFinder finder_;
};

}  // namespace

OperatorPtr make_operator(const plan::FixedWindows& windows, const plan::Stage& /*stage*/,
                          Operator& next, Context& context) {
  return std::make_unique<FixedWindows>(windows, next, context);
}

OperatorPtr make_operator(const plan::HopPane& pane, const plan::Stage& /*stage*/, Operator& next,
                          Context& context) {
  return std::make_unique<HopPane>(pane, next, context);
}

}  // namespace weir::runtime
