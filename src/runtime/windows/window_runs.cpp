// From panes to hopping windows, with two merges for each pane and each window however many panes
// a window has. The method is van Herk's.
//
// Time is cut into blocks as long as a window, so a window is the end of one block and the start of
// the next. Going through a block's panes backwards, the running total is the first part of each
// window that starts between this pane and the one before it. Going forwards, it is the second part
// of each window that ends between this pane and the next.

#include <algorithm>
#include <tuple>

#include "engine/selection.h"
#include "runtime/windows/pane_table.h"

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::Row;
using engine::Word;

struct Pane {
  GroupId series;
  GroupId group;
  int64 time;  // from the grid's origin
};

// By series, and then by time.
std::vector<Pane> sorted_panes(const PaneTable& table, int64 origin) {
  std::vector<Pane> panes;
  panes.reserve(table.size());
  for (GroupId group = 0; group < table.size(); ++group)
    panes.push_back({table.place_of(group).series, group, table.place_of(group).pane - origin});
  std::ranges::sort(panes, {}, [](const Pane& pane) { return std::tie(pane.series, pane.time); });
  return panes;
}

class Sweep {
 public:
  Sweep(const plan::Panes& planned, const pg::WindowGrid::Uniform& grid, Context& context)
      : planned_(planned), grid_(grid) {
    for (const plan::AggregateCall& call : planned.aggregates) {
      totals_.push_back(
          pg::make_aggregate(call.aggref, context.workspace, std::pmr::new_delete_resource()));
      totals_.back()->grow(1);
    }
  }

  // `panes` are in the order of the sweep.
  void run(PaneTable& table, std::span<const Pane> panes, bool forwards, Operator& next,
           engine::Arena& arena) {
    const engine::Arena::Mark mark = arena.mark();
    for (std::size_t done = 0; done < panes.size(); done += engine::kBatchRows) {
      pg::check_for_interrupts();
      const std::size_t count = std::min<std::size_t>(engine::kBatchRows, panes.size() - done);
      const std::span groups(arena.allocate<GroupId>(count), count);
      std::ranges::transform(panes.subspan(done, count), groups.begin(), &Pane::group);
      engine::Batch batch = table.rows(groups, arena);
      add_up(batch, panes, done, arena);
      find_windows(batch, panes, done, forwards, arena);
      if (!batch.selection.empty()) next.push(batch, arena);
      arena.rewind(mark);
    }
  }

 private:
  [[nodiscard]] int64 block_of(const Pane& pane) const {
    return engine::floor_divide(pane.time, grid_.size) * grid_.size;
  }

  // Whether panes[i] has one before it in its series and block.
  [[nodiscard]] bool continues(std::span<const Pane> panes, std::size_t i) const {
    return i > 0 && i < panes.size() && panes[i - 1].series == panes[i].series &&
           block_of(panes[i - 1]) == block_of(panes[i]);
  }

  // Replaces each state by the running total.
  void add_up(const engine::Batch& batch, std::span<const Pane> panes, std::size_t offset,
              engine::Arena& arena) {
    const GroupId* only_group = arena.filled<GroupId>(batch.rows, 0);
    for (std::size_t i = 0; const plan::AggregateCall& call : planned_.aggregates) {
      engine::Aggregate& total = *totals_[i++];
      auto* states = arena.allocate<Word>(batch.rows);
      for (const Row& row : batch.selection) {
        if (!continues(panes, offset + row)) total.reset(0);
        total.merge({batch.columns.subspan(call.column, 1), {&row, 1}, only_group}, arena);
        states[row] = engine::save_states(total, {only_group, 1}, arena).values[0];
      }
      batch.columns[call.column] = {states};
    }
  }

  void find_windows(engine::Batch& batch, std::span<const Pane> panes, std::size_t offset,
                    bool forwards, engine::Arena& arena) const {
    const Word* first_open = batch.columns[planned_.hop->first_open].values;
    auto* firsts = arena.allocate<Word>(batch.rows);
    auto* lasts = arena.allocate<Word>(batch.rows);
    batch.selection = engine::keep_rows(batch.selection, arena, [&](Row row) {
      const std::size_t i = offset + row;
      const int64 own = panes[i].time;
      const int64 edge = block_of(panes[i]) - 1 + (forwards ? grid_.size : 0);
      const int64 other = continues(panes, i + 1) ? panes[i + 1].time : edge;
      // The windows that start after the one time, and not after the other.
      const int64 after = forwards ? own - grid_.size : other;
      const int64 until = forwards ? other - grid_.size : own;
      const int64 first = std::max(engine::floor_divide(after, grid_.slide) + 1,
                                   static_cast<int64>(first_open[row]));
      const int64 last = engine::floor_divide(until, grid_.slide);
      firsts[row] = first;
      lasts[row] = last;
      return first <= last;
    });
    batch.columns[planned_.hop->windows->first] = {firsts};
    batch.columns[planned_.hop->windows->last] = {lasts};
  }

  const plan::Panes& planned_;
  pg::WindowGrid::Uniform grid_;
  std::vector<std::unique_ptr<engine::Aggregate>> totals_;
};

}  // namespace

void push_window_runs(PaneTable& table, const plan::Panes& panes, Operator& next, Context& context,
                      engine::Arena& arena) {
  const pg::WindowGrid::Uniform& grid = panes.hop->grid;
  std::vector<Pane> order = sorted_panes(table, grid.origin);
  Sweep sweep(panes, grid, context);
  sweep.run(table, order, true, next, arena);
  std::ranges::reverse(order);
  sweep.run(table, order, false, next, arena);
}

}  // namespace weir::runtime
