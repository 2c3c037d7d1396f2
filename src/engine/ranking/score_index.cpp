#include "engine/ranking/score_index.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace weir::engine {
namespace {

constexpr std::size_t kLeafItems = 16;

}  // namespace

void ScoreIndex::clear() {
  nodes_.assign(1, {});
  nodes_[0].bounds.assign(2 * scores_.size(), ~std::uint64_t{0});
  insertions_ = 0;
}

void ScoreIndex::widen(Node& node, const std::uint64_t* ranks) const {
  for (std::size_t i = 0; i < scores_.size(); ++i) {
    node.bounds[i] = std::min(node.bounds[i], ranks[i]);
    node.bounds[scores_.size() + i] = std::min(node.bounds[scores_.size() + i], ~ranks[i]);
  }
}

void ScoreIndex::add_to_leaf(Node& leaf, const std::uint64_t* ranks, Item item) const {
  widen(leaf, ranks);
  leaf.items.push_back(item);
  leaf.ranks.insert(leaf.ranks.end(), ranks, ranks + scores_.size());
}

void ScoreIndex::insert(const Score* scores, Item item) {
  std::vector<std::uint64_t> ranks(scores_.size());
  std::ranges::transform(scores_, ranks.begin(), [&](std::size_t i) { return scores[i].rank; });
  std::size_t number = 0;
  std::size_t depth = 0;
  for (; nodes_[number].lower != 0; ++depth) {
    Node& node = nodes_[number];
    widen(node, ranks.data());
    number = node.lower + (ranks[node.score] >= node.split ? 1 : 0);
  }
  add_to_leaf(nodes_[number], ranks.data(), item);
  // Rows that come in order make it deep, and those that have gone leave it too wide.
  if (++insertions_ > 2 * ++size_ || depth > 16 * std::size_t{std::bit_width(size_)})
    return rebuild();
  // A leaf whose ranks are all equal cannot be split, and is tried again when it has doubled.
  if (std::has_single_bit(nodes_[number].items.size())) split(number, depth);
}

void ScoreIndex::erase(const Score* scores, Item item) {
  Node* node = nodes_.data();
  while (node->lower != 0)
    node = &nodes_[node->lower + (scores[scores_[node->score]].rank >= node->split ? 1 : 0)];
  const auto place = std::ranges::find(node->items, item) - node->items.begin();
  const auto width = std::ssize(scores_);
  node->items.erase(node->items.begin() + place);
  node->ranks.erase(node->ranks.begin() + place * width, node->ranks.begin() + (place + 1) * width);
  --size_;
}

void ScoreIndex::split(std::size_t number, std::size_t first_score) {
  const std::size_t count = nodes_[number].items.size();
  const std::size_t width = scores_.size();
  std::vector<std::uint64_t> sorted(count);
  for (std::size_t tried = 0; count > kLeafItems && tried < width; ++tried) {
    const std::size_t score = (first_score + tried) % width;
    for (std::size_t i = 0; i < count; ++i) sorted[i] = nodes_[number].ranks[i * width + score];
    std::ranges::sort(sorted);
    const auto middle = std::max(sorted.begin() + std::ssize(sorted) / 2,
                                 std::ranges::upper_bound(sorted, sorted[0]));
    if (middle == sorted.end()) continue;

    const std::size_t lower = nodes_.size();
    nodes_.resize(lower + 2);
    Node& node = nodes_[number];
    node.score = score;
    node.split = *middle;
    node.lower = lower;
    for (const std::size_t child : {lower, lower + 1})
      nodes_[child].bounds.assign(2 * width, ~std::uint64_t{0});
    const std::vector<Item> items = std::exchange(node.items, {});
    const std::vector<std::uint64_t> ranks = std::exchange(node.ranks, {});
    for (std::size_t i = 0; i < count; ++i)
      add_to_leaf(nodes_[lower + (ranks[i * width + score] >= *middle ? 1 : 0)], &ranks[i * width],
                  items[i]);
    split(lower, score + 1);
    return split(lower + 1, score + 1);
  }
}

void ScoreIndex::rebuild() {
  const std::vector<Node> old = std::move(nodes_);
  clear();
  for (const Node& node : old) {
    for (std::size_t i = 0; i < node.items.size(); ++i)
      add_to_leaf(nodes_[0], &node.ranks[i * scores_.size()], node.items[i]);
  }
  split(0, 0);
}

}  // namespace weir::engine
