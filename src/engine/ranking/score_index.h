// Finds, among many classes, the few that could beat a row or be beaten by it. It is a k-d tree
// over the ranks of the preference's leading scores: a row that is worse in one of those cannot be
// better.
#pragma once

#include <vector>

#include "engine/ranking/preference.h"

namespace weir::engine {

class ScoreIndex {
 public:
  using Item = const void*;
  enum class Wanted { kNoWorse, kNoBetter };

  explicit ScoreIndex(const Preference& preference) : scores_(preference.leading_scores()) {
    clear();
  }

  void insert(const Score* scores, Item item);
  void erase(const Score* scores, Item item);

  // Calls `visit(item)` on at least those that are as wanted, for as long as it returns true.
  template <typename Visit>
  void search(Wanted wanted, const Score* scores, Visit visit) const {
    search(0, wanted == Wanted::kNoWorse ? 0 : ~std::uint64_t{0}, scores, visit);
  }

 private:
  struct Node {
    // For each score the least rank under it, and then the complement of each greatest. Erasing
    // does not narrow them.
    std::vector<std::uint64_t> bounds;
    std::size_t score = 0;  // of the leading ones
    std::uint64_t split = 0;
    std::size_t lower = 0;  // the other child is the next; 0 in a leaf

    std::vector<Item> items;
    std::vector<std::uint64_t> ranks;  // of each item, side by side
  };

  // With all bits of `flip` set, the order of ranks is reversed.
  template <typename Visit>
  bool search(std::size_t number, std::uint64_t flip, const Score* scores, Visit& visit) const {
    const auto is_within = [&](const std::uint64_t* ranks, std::uint64_t flip_ranks) {
      bool all = true;
      for (std::size_t i = 0; i < scores_.size(); ++i)
        all &= (ranks[i] ^ flip_ranks) <= (scores[scores_[i]].rank ^ flip);
      return all;
    };
    const Node& node = nodes_[number];
    if (!is_within(&node.bounds[flip == 0 ? 0 : scores_.size()], 0)) return true;
    if (node.lower != 0) {
      // The side of the row itself has its neighbors, which are the likeliest.
      const std::size_t near = scores[scores_[node.score]].rank >= node.split ? 1 : 0;
      return search(node.lower + near, flip, scores, visit) &&
             search(node.lower + 1 - near, flip, scores, visit);
    }
    for (std::size_t i = 0; i < node.items.size(); ++i) {
      if (is_within(&node.ranks[i * scores_.size()], flip) && !visit(node.items[i])) return false;
    }
    return true;
  }

  void clear();
  void widen(Node& node, const std::uint64_t* ranks) const;
  void add_to_leaf(Node& leaf, const std::uint64_t* ranks, Item item) const;
  void split(std::size_t number, std::size_t first_score);
  void rebuild();

  std::vector<std::size_t> scores_;
  std::vector<Node> nodes_;
  std::size_t size_ = 0;
  std::size_t insertions_ = 0;  // since it was built
};

}  // namespace weir::engine
