// Going through a tree for the rows that it shows. However many there are, just one path of nodes
// is in memory beside those that have changed.

#include <algorithm>

#include "engine/ranking/rank_trees.h"

namespace weir::engine {
namespace {

// Whether each row of a run has the same number after either of these tallies.
bool keeps_numbers(const Tally& run, const Tally& one, const Tally& other, Ranking ranking) {
  return one.number(ranking) == other.number(ranking) &&
         (ranking != kRank || run.leaders == 0 || one.rows == other.rows);
}

// Whether it is certain that a run of rows which have all stayed has nothing to report.
bool looks_the_same(const RankFilter& filter, const Tally& run, const Tally& saved,
                    const Tally& present) {
  // No row of the run has a smaller number than this one would.
  constexpr Tally kFollower{1, 0, 0};
  const auto is_hidden = [&](const Tally& start) {
    return filter.is_after(start + kFollower) || filter.is_before(start + run);
  };
  const auto is_shown = [&](const Tally& start) {
    return !filter.is_before(start + kFollower) && !filter.is_after(start + run);
  };
  if (is_hidden(saved) && is_hidden(present)) return true;
  const bool stays_shown = is_shown(saved) && is_shown(present);
  return std::ranges::all_of(kRankings, [&](Ranking ranking) {
    const bool matters = stays_shown ? filter.shows[ranking] : filter.depends_on(ranking);
    return !matters || keeps_numbers(run, saved, present, ranking);
  });
}

}  // namespace

// A node that is read for this alone is freed again.
template <typename Use>
void RankTrees::borrow(Tree& tree, Use use) {
  if (tree.node != nullptr) return use(*tree.node);
  const Arena::Mark mark = arena_.mark();
  const std::size_t bytes = bytes_;
  use(load(tree));
  tree.node = nullptr;
  bytes_ = bytes;
  arena_.rewind(mark);
}

void RankTrees::report(Tree& tree, const Visit& visit) {
  Tally saved;
  Tally present;
  report(tree, saved, present, visit);
}

void RankTrees::report(Tree& tree, Tally& saved, Tally& present, const Visit& visit) {
  if (!tree.has_changed && looks_the_same(filter_, tree.present, saved, present)) {
    saved = saved + tree.saved;
    present = present + tree.present;
    return;
  }
  const auto shows_the_same = [&](Ranking ranking) {
    return !filter_.shows[ranking] || saved.number(ranking) == present.number(ranking);
  };
  borrow(tree, [&](const Node& node) {
    for (const Entry& entry : node) {
      if (!node.is_leaf) {
        report(*entry.child, saved, present, visit);
        continue;
      }
      saved = saved + entry.saved();
      present = present + entry.present();
      const bool was_shown = entry.was != Standing::kAbsent && filter_.holds(saved);
      const bool is_shown = entry.is != Standing::kAbsent && filter_.holds(present);
      if (was_shown && is_shown && std::ranges::all_of(kRankings, shows_the_same)) continue;
      if (was_shown) visit(entry.row->image, saved, -1);
      if (is_shown) visit(entry.row->image, present, 1);
    }
  });
}

void RankTrees::drain(Tree& tree, const Visit& visit) {
  Tally tally;
  drain(tree, tally, visit);
}

void RankTrees::drain(Tree& tree, Tally& tally, const Visit& visit) {
  borrow(tree, [&](const Node& node) {
    for (const Entry& entry : node) {
      if (!node.is_leaf) {
        drain(*entry.child, tally, visit);
      } else if (entry.is != Standing::kAbsent) {
        tally = tally + entry.present();
        if (filter_.holds(tally)) visit(entry.row->image, tally, 1);
      }
    }
    erase(tree);
  });
}

}  // namespace weir::engine
