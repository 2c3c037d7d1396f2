// TreeModel.
#include <algorithm>

#include "engine/models/predicate.h"
#include "engine/models/scorer.h"

namespace weir::engine::models {
namespace {

// What to do at a child whose predicate is neither true nor false.
enum class OnUnknown : std::uint8_t { kSkipChild, kStop, kGiveUp, kDefaultChild };

class Tree {
 public:
  Tree(const Element& model, Scope& scope, Target& target)
      : on_unknown_(model.choice<OnUnknown>("missingValueStrategy",
                                            {{"none", OnUnknown::kSkipChild},
                                             {"lastPrediction", OnUnknown::kStop},
                                             {"nullPrediction", OnUnknown::kGiveUp},
                                             {"defaultChild", OnUnknown::kDefaultChild}},
                                            "none")),
        stops_at_dead_end_(
            model.choice<bool>("noTrueChildStrategy",
                               {{"returnNullPrediction", false}, {"returnLastPrediction", true}},
                               "returnNullPrediction")) {
    // The penalty lowers only the confidence, which is not among our results.
    model.skip_attributes({"splitCharacteristic", "missingValuePenalty"});
    // Breadth first, so that siblings lie together and nothing recurses.
    std::vector<const Element*> elements{&model.child("Node")};
    add_node(*elements.front(), {}, scope, target);
    for (std::size_t i = 0; i < elements.size(); ++i) {
      const std::vector<const Element*> children = elements[i]->children("Node");
      const std::optional<std::string_view> preferred = elements[i]->find("defaultChild");
      nodes_[i].first_child = nodes_.size();
      for (const Element* child : children) {
        if (preferred && child->find("id") == preferred) nodes_[i].default_child = nodes_.size();
        add_node(*child, nodes_[i].answer, scope, target);
        elements.push_back(child);
      }
      nodes_[i].end_of_children = nodes_.size();
      if (on_unknown_ == OnUnknown::kDefaultChild && !children.empty() &&
          nodes_[i].default_child == 0 && preferred) {
        elements[i]->malformed("has a defaultChild that is not one of its children");
      }
      if (children.empty() && nodes_[i].answer.shares == nodes_[i].answer.end_of_shares)
        has_shares_ = false;
    }
  }

  [[nodiscard]] bool has_shares() const { return has_shares_; }

  void operator()(Sheet& sheet, Selection rows, const Scores& scores) const {
    for (const Row row : rows) {
      const TreeNode* node = walk(sheet, row);
      if (node == nullptr) continue;
      const Answer& answer = node->answer;
      scores.values[row] = answer.value;
      if (answer.shares == answer.end_of_shares) continue;
      std::ranges::fill(scores.shares(row), 0.0);
      for (std::uint32_t i = answer.shares; i < answer.end_of_shares; ++i)
        scores.shares(row)[shares_[i].place] = shares_[i].probability;
    }
  }

 private:
  struct Share {
    std::size_t place;
    double probability;
  };
  struct Answer {
    double value = kMissing;
    std::uint32_t shares = 0;
    std::uint32_t end_of_shares = 0;
  };
  struct TreeNode {
    Predicate predicate;
    Answer answer;
    std::uint32_t first_child = 0;
    std::uint32_t end_of_children = 0;
    std::uint32_t default_child = 0;
  };

  Answer read_distribution(const Element& node, Compilation& compilation, Target& target) {
    Answer answer;
    answer.shares = shares_.size();
    const std::vector<const Element*> parts = node.children("ScoreDistribution");
    const bool is_stated = !parts.empty() && parts.front()->find("probability");
    double total = 0;
    for (const Element* part : parts) {
      part->skip_attributes({"confidence", "recordCount"});
      shares_.push_back({target.class_of(*part, part->string("value"), compilation),
                         part->count(is_stated ? "probability" : "recordCount")});
      total += shares_.back().probability;
    }
    if (total == 0) shares_.resize(answer.shares);
    answer.end_of_shares = shares_.size();
    double greatest = -1;
    for (Share& share : std::span(shares_).subspan(answer.shares)) {
      if (!is_stated) share.probability /= total;
      if (share.probability <= greatest) continue;
      greatest = share.probability;
      answer.value = static_cast<double>(share.place);
    }
    return answer;
  }

  void add_node(const Element& node, Answer of_parent, Scope& scope, Target& target) {
    node.skip_attributes({"id", "recordCount"});
    node.skip_children({"Partition"});
    Predicate predicate(node.next_child("a predicate"), scope);
    Answer answer;
    if (target.purpose == Purpose::kRegression) {
      answer.value = node.number("score", kMissing);
    } else {
      answer = read_distribution(node, scope.compilation(), target);
      if (const std::optional<std::string_view> score = node.find("score"))
        answer.value = static_cast<double>(target.class_of(node, *score, scope.compilation()));
    }
    // A walk that stops at an inner node without a score gives the last one that it has passed.
    if (is_missing(answer.value) && node.find_child("Node") != nullptr) answer = of_parent;
    nodes_.push_back({std::move(predicate), answer});
  }

  // Null if there is no prediction.
  [[nodiscard]] const TreeNode* walk(const Sheet& sheet, Row row) const {
    const TreeNode* node = nodes_.data();
    if (node->predicate.test(sheet, row) != Truth::kTrue) return nullptr;
    while (node->first_child != node->end_of_children) {
      std::uint32_t next = node->first_child;
      for (; next != node->end_of_children; ++next) {
        const Truth truth = nodes_[next].predicate.test(sheet, row);
        if (truth == Truth::kTrue) break;
        if (truth == Truth::kFalse || on_unknown_ == OnUnknown::kSkipChild) continue;
        if (on_unknown_ != OnUnknown::kDefaultChild)
          return on_unknown_ == OnUnknown::kStop ? node : nullptr;
        next = node->default_child;
        if (next == 0) throw_invalid("a value is missing at a Node that has no defaultChild");
        break;
      }
      if (next == node->end_of_children) return stops_at_dead_end_ ? node : nullptr;
      node = &nodes_[next];
    }
    return node;
  }

  OnUnknown on_unknown_;
  bool stops_at_dead_end_;
  bool has_shares_ = true;
  std::vector<TreeNode> nodes_;
  std::vector<Share> shares_;
};

}  // namespace

Scorer compile_tree(const Element& model, Scope& scope, const SharedTarget& target) {
  Tree tree(model, scope, *target);
  const bool has_shares = tree.has_shares();
  return {std::move(tree), has_shares};
}

}  // namespace weir::engine::models
