#include "engine/gate_index.h"

#include <algorithm>
#include <map>

#include "engine/hashing.h"

namespace weir::engine {
namespace {

// How many different things the gates ask of each column, by its number.
std::map<int, std::size_t> count_demands(std::span<const Gate* const> gates) {
  std::map<int, std::vector<std::uint64_t>> hashes;
  for (const Gate* gate : gates) {
    for (const Gate::Term& term : gate->terms()) {
      std::uint64_t hash = 0;
      for (const KeyRange& range : term.ranges)
        hash = hash_word(range.high, hash_word(range.low, hash));
      hashes[term.column.number].push_back(hash);
    }
  }
  std::map<int, std::size_t> counts;
  for (auto& [column, all] : hashes) {
    std::sort(all.begin(), all.end());
    counts[column] = std::unique(all.begin(), all.end()) - all.begin();
  }
  return counts;
}

// A guess at how many rows there are for each that it admits.
std::size_t rarity(const Gate::Term& term, std::size_t demands) {
  const bool is_open = std::ranges::any_of(term.ranges, [](const KeyRange& range) {
    return range.low == KeyRange{}.low || range.high == KeyRange{}.high;
  });
  return is_open ? 2 : 2 + demands;
}

}  // namespace

GateIndex::GateIndex(std::span<const Gate* const> gates)
    : gates_(gates.begin(), gates.end()), muted_(gates.size()), rows_(gates.size()) {
  const std::map<int, std::size_t> demands = count_demands(gates);
  for (std::uint32_t number = 0; const Gate* gate : gates) {
    file(number++, *std::ranges::max_element(gate->terms(), {}, [&](const Gate::Term& term) {
           return rarity(term, demands.at(term.column.number));
         }));
  }
  const auto low_end = [](const Entry& entry) { return entry.range.low; };
  for (Shelf& shelf : shelves_) {
    std::ranges::sort(shelf.points, {}, low_end);
    for (GroupId i = 0; i < shelf.points.size(); ++i) {
      if (i == 0 || shelf.points[i].range != shelf.points[i - 1].range)
        shelf.first_points.add(hash_word(shelf.points[i].range.low), i);
    }
    std::ranges::sort(shelf.ranges, {}, low_end);
    find_highest(shelf.ranges);
  }
}

void GateIndex::file(std::uint32_t gate, const Gate::Term& term) {
  const auto known = std::ranges::find(shelves_, term.column, &Shelf::column);
  Shelf& shelf = known != shelves_.end() ? *known : shelves_.emplace_back(Shelf{term.column});
  for (const KeyRange& range : term.ranges)
    (range.low == range.high ? shelf.points : shelf.ranges).push_back({range, gate});
}

std::int64_t GateIndex::find_highest(std::span<Entry> tree) {
  if (tree.empty()) return KeyRange{}.low;
  const std::size_t root = tree.size() / 2;
  return tree[root].highest = std::max({tree[root].range.high, find_highest(tree.first(root)),
                                        find_highest(tree.subspan(root + 1))});
}

template <typename Visit>
void GateIndex::each_holding(std::span<const Entry> tree, std::int64_t key, const Visit& visit) {
  while (!tree.empty() && tree[tree.size() / 2].highest >= key) {
    const Entry& root = tree[tree.size() / 2];
    const std::span<const Entry> left = tree.first(tree.size() / 2);
    if (root.range.low > key) {
      tree = left;
      continue;
    }
    each_holding(left, key, visit);
    if (root.range.high >= key) visit(root.gate);
    tree = tree.subspan(left.size() + 1);
  }
}

void GateIndex::search(const Shelf& shelf, const Columns& columns, Row first, Row count) {
  const Column& values = columns(shelf.column.number);
  const std::vector<Entry>& points = shelf.points;
  for (Row row = first; row < first + count; ++row) {
    if (values.is_null(row)) continue;
    const auto try_gate = [&](std::uint32_t gate) {
      if (muted_[gate] != 0) return;
      for (const Gate::Term& term : gates_[gate]->terms()) {
        if (term.column != shelf.column && !term.admits(columns(term.column.number), row)) return;
      }
      if (rows_[gate].empty()) matches_.push_back({gate, {}});
      rows_[gate].push_back(row - first);
      set_muted(gate, mutes_on_match_);
    };
    const std::int64_t key = shelf.column.key_of(values.values[row]);
    const auto has_key = [&](GroupId i) { return points[i].range.low == key; };
    for (GroupId i = shelf.first_points.find(hash_word(key), has_key);
         i < points.size() && has_key(i); ++i) {
      try_gate(points[i].gate);
    }
    each_holding(shelf.ranges, key, try_gate);
  }
}

std::span<const GateIndex::Match> GateIndex::match(const Columns& columns, Row first, Row count) {
  for (const Match& match : matches_) rows_[match.gate].clear();
  matches_.clear();
  for (const Shelf& shelf : shelves_) search(shelf, columns, first, count);
  for (Match& match : matches_) match.rows = rows_[match.gate];
  return matches_;
}

}  // namespace weir::engine
