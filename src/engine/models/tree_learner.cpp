// A Hoeffding tree (Domingos and Hulten's VFDT). A leaf keeps a normal distribution for each class
// and feature, and splits once Hoeffding's bound shows that one feature gains more information than
// the rest. It predicts by naive Bayes, or by its majority if that has been right more often.
#include <algorithm>
#include <numbers>

#include "engine/models/pmml_writer.h"

namespace weir::engine::models {
namespace {

constexpr double kRowsBetweenTrials = 200;
constexpr double kChanceOfWrongSplit = 1e-7;
constexpr double kTie = 0.05;
constexpr double kLeastGain = 0.01;
constexpr int kThresholds = 16;

// A leaf does not split if the tree would pass one of these.
constexpr std::size_t kMaxLeaves = 256;
constexpr std::size_t kMaxDepth = 24;
constexpr std::size_t kMaxBells = 100'000;  // leaves × classes × features

// A view of a leaf's numbers: a head, four for each feature, and a block for each class that the
// leaf has met. A mean is followed by the sum of squared deviations from it.
template <typename Number>
struct LeafOf {
  static constexpr std::size_t kHead = 3;

  std::span<Number> cells;
  std::size_t features;

  static std::size_t fixed_size(std::size_t features) { return kHead + 4 * features; }
  static std::size_t class_size(std::size_t features) { return 2 + 2 * features; }

  [[nodiscard]] Number& rows() const { return cells[0]; }
  [[nodiscard]] Number& majority_hits() const { return cells[1]; }
  [[nodiscard]] Number& bayes_hits() const { return cells[2]; }
  [[nodiscard]] Number& least(std::size_t feature) const { return cells[kHead + 4 * feature]; }
  [[nodiscard]] Number& most(std::size_t feature) const { return cells[kHead + 4 * feature + 1]; }
  [[nodiscard]] Number* overall(std::size_t feature) const {
    return &cells[kHead + 4 * feature + 2];
  }

  [[nodiscard]] std::size_t classes() const {
    return (cells.size() - fixed_size(features)) / class_size(features);
  }
  [[nodiscard]] Number* block(std::size_t c) const {
    return &cells[fixed_size(features) + c * class_size(features)];
  }
  // The rows of a class that the parent is reckoned to have had on this side.
  [[nodiscard]] Number& inherited(std::size_t c) const { return block(c)[0]; }
  [[nodiscard]] Number& count(std::size_t c) const { return block(c)[1]; }
  [[nodiscard]] Number* moments(std::size_t c, std::size_t feature) const {
    return block(c) + 2 + 2 * feature;
  }

  // For naive Bayes a class has one more row, as widely spread as the whole leaf, so that a feature
  // which happens to be constant in it does not rule it out. 0 for one that is constant in all.
  [[nodiscard]] double smoothed_variance(std::size_t c, std::size_t feature) const {
    constexpr double kLeastVariance = 1e-280;
    const double spread = overall(feature)[1] / rows();
    return spread > kLeastVariance ? (moments(c, feature)[1] + spread) / count(c) : 0;
  }

  // The rows of a class that are reckoned to lie at or below a threshold.
  [[nodiscard]] double count_below(std::size_t c, std::size_t feature, double threshold) const {
    if (count(c) == 0) return 0;
    const double gap = threshold - moments(c, feature)[0];
    const double deviation = std::sqrt(moments(c, feature)[1] / count(c));
    if (!(deviation > 0)) return gap >= 0 ? count(c) : 0;
    return count(c) * std::erfc(-gap / deviation / std::numbers::sqrt2) / 2;
  }
};

using Leaf = LeafOf<double>;
using ConstLeaf = LeafOf<const double>;

void add_to_moments(double* moments, double count, double x) {
  const double gap = x - moments[0];
  moments[0] += gap / count;
  moments[1] += gap * (x - moments[0]);
}

// Scores the two ways to predict on a row, before the leaf learns from it.
void try_predictions(const Leaf& leaf, std::span<const double> x, std::size_t truth) {
  std::size_t majority = 0;
  std::optional<std::size_t> likeliest;
  double best = -HUGE_VAL;
  for (std::size_t c = 0; c < leaf.classes(); ++c) {
    if (leaf.inherited(c) + leaf.count(c) > leaf.inherited(majority) + leaf.count(majority))
      majority = c;
    if (leaf.count(c) == 0) continue;
    double score = 2 * std::log(leaf.count(c));
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double variance = leaf.smoothed_variance(c, i);
      const double gap = x[i] - leaf.moments(c, i)[0];
      if (variance > 0) score -= gap * gap / variance + std::log(variance);
    }
    if (score <= best) continue;
    best = score;
    likeliest = c;
  }
  leaf.majority_hits() += majority == truth ? 1 : 0;
  leaf.bayes_hits() += likeliest.value_or(majority) == truth ? 1 : 0;
}

struct Split {
  double gain = 0;  // in bits
  std::size_t feature = 0;
  double threshold = 0;
};

Split best_split_on(const Leaf& leaf, std::size_t feature) {
  const auto n_log_n = [](double n) { return n > 0 ? n * std::log2(n) : 0; };
  Split best;
  for (int i = 1; i <= kThresholds && leaf.most(feature) > leaf.least(feature); ++i) {
    const double threshold =
        std::lerp(leaf.least(feature), leaf.most(feature), i / (kThresholds + 1.0));
    double below = 0;
    double bits = n_log_n(leaf.rows());
    for (std::size_t c = 0; c < leaf.classes(); ++c) {
      const double part = leaf.count_below(c, feature, threshold);
      bits += n_log_n(part) + n_log_n(leaf.count(c) - part) - n_log_n(leaf.count(c));
      below += part;
    }
    const double gain = (bits - n_log_n(below) - n_log_n(leaf.rows() - below)) / leaf.rows();
    if (gain > best.gain) best = {gain, feature, threshold};
  }
  return best;
}

std::optional<Split> certain_split(const Leaf& leaf) {
  Split best;
  double runner_up = 0;
  for (std::size_t feature = 0; feature < leaf.features; ++feature) {
    const Split split = best_split_on(leaf, feature);
    runner_up = std::max(runner_up, std::min(split.gain, best.gain));
    if (split.gain > best.gain) best = split;
  }
  double present = 0;
  for (std::size_t c = 0; c < leaf.classes(); ++c) present += leaf.count(c) > 0 ? 1 : 0;
  const double bound =
      std::log2(present) * std::sqrt(-std::log(kChanceOfWrongSplit) / (2 * leaf.rows()));
  if (best.gain > kLeastGain && (best.gain - runner_up > bound || bound < kTie)) return best;
  return std::nullopt;
}

class TreeLearner final : public Learner {
 public:
  TreeLearner(const Setup& setup, std::pmr::memory_resource* memory)
      : Learner(setup, memory), forks_(1, memory), leaves_(1, memory) {
    leaves_.front().resize(Leaf::fixed_size(setup.features));
  }

  [[nodiscard]] std::string result() const override {
    PmmlWriter out(*this);
    write_node(0, out);
    return out.finish();
  }

 private:
  // A node is a fork if it has children, which lie side by side after it, and else a leaf.
  struct Fork {
    std::size_t children = 0;
    std::size_t feature = 0;
    double threshold = 0;
  };

  void learn(std::span<const double> x, double target) override {
    std::size_t node = 0;
    std::size_t depth = 0;
    for (; forks_[node].children != 0; ++depth)
      node = forks_[node].children + (x[forks_[node].feature] <= forks_[node].threshold ? 0 : 1);
    const auto c = static_cast<std::size_t>(target);
    Numbers& cells = leaves_[node];
    cells.resize(std::max(cells.size(), leaf_size(c + 1)));
    const Leaf leaf{cells, features()};
    try_predictions(leaf, x, c);
    ++leaf.rows();
    ++leaf.count(c);
    for (std::size_t i = 0; i < features(); ++i) {
      leaf.least(i) = leaf.rows() == 1 ? x[i] : std::min(leaf.least(i), x[i]);
      leaf.most(i) = leaf.rows() == 1 ? x[i] : std::max(leaf.most(i), x[i]);
      add_to_moments(leaf.overall(i), leaf.rows(), x[i]);
      add_to_moments(leaf.moments(c, i), leaf.count(c), x[i]);
    }
    const std::size_t leaves = (forks_.size() + 1) / 2;
    if (std::fmod(leaf.rows(), kRowsBetweenTrials) != 0 || depth >= kMaxDepth ||
        leaves >= kMaxLeaves || (leaves + 1) * labels().size() * features() > kMaxBells) {
      return;
    }
    if (const std::optional<Split> split = certain_split(leaf)) divide(node, *split);
  }

  [[nodiscard]] std::size_t leaf_size(std::size_t classes) const {
    return Leaf::fixed_size(features()) + classes * Leaf::class_size(features());
  }

  void divide(std::size_t node, const Split& split) {
    Numbers cells = std::move(leaves_[node]);
    const Leaf parent{cells, features()};
    forks_[node] = {forks_.size(), split.feature, split.threshold};
    for (const bool is_below : {true, false}) {
      forks_.emplace_back();
      const Leaf child{leaves_.emplace_back(cells.size()), features()};
      for (std::size_t c = 0; c < parent.classes(); ++c) {
        const double below = parent.count_below(c, split.feature, split.threshold);
        child.inherited(c) = is_below ? below : parent.count(c) - below;
      }
    }
  }

  // A TreeModel cannot have models for leaves, so a fork is an ensemble of two segments.
  void write_node(std::size_t node, PmmlWriter& out) const {
    const Fork& fork = forks_[node];
    if (fork.children == 0) return write_leaf({leaves_[node], features()}, out);
    out.open("MiningModel", {{"functionName", "classification"}});
    out.mining_schema(true);
    out.open("Segmentation", {{"multipleModelMethod", "selectFirst"}});
    for (const std::size_t side : {0, 1}) {
      out.open("Segment");
      out.leaf("SimplePredicate", {{"field", PmmlWriter::feature(fork.feature)},
                                   {"operator", side == 0 ? "lessOrEqual" : "greaterThan"},
                                   {"value", fork.threshold}});
      write_node(fork.children + side, out);
      out.close();
    }
    out.close();
    out.close();
  }

  void write_leaf(const ConstLeaf& leaf, PmmlWriter& out) const {
    if (leaf.bayes_hits() > leaf.majority_hits()) return write_bayes(leaf, out);
    out.open("TreeModel", {{"functionName", "classification"}});
    out.mining_schema(true);
    out.open("Node");
    out.leaf("True");
    for (std::size_t c = 0; c < leaf.classes(); ++c) {
      out.leaf("ScoreDistribution",
               {{"value", labels()[c]}, {"recordCount", leaf.inherited(c) + leaf.count(c)}});
    }
    out.close();
    out.close();
  }

  void write_bayes(const ConstLeaf& leaf, PmmlWriter& out) const {
    std::vector<std::size_t> met;
    for (std::size_t c = 0; c < leaf.classes(); ++c) {
      if (leaf.count(c) > 0) met.push_back(c);
    }
    out.open("NaiveBayesModel", {{"functionName", "classification"}, {"threshold", 0.0}});
    out.mining_schema(true);
    out.open("BayesInputs");
    for (std::size_t i = 0; i < features(); ++i) {
      if (met.empty() || leaf.smoothed_variance(met.front(), i) == 0) continue;
      out.open("BayesInput", {{"fieldName", PmmlWriter::feature(i)}});
      out.open("TargetValueStats");
      for (const std::size_t c : met) {
        out.open("TargetValueStat", {{"value", labels()[c]}});
        out.leaf("GaussianDistribution",
                 {{"mean", leaf.moments(c, i)[0]}, {"variance", leaf.smoothed_variance(c, i)}});
        out.close();
      }
      out.close();
      out.close();
    }
    out.close();
    out.open("BayesOutput", {{"fieldName", "target"}});
    out.open("TargetValueCounts");
    for (const std::size_t c : met)
      out.leaf("TargetValueCount", {{"value", labels()[c]}, {"count", leaf.count(c)}});
    out.close();
    out.close();
    out.close();
  }

  // Each node before its children.
  void save_state(ByteWriter& out) const override { save_node(0, out); }
  void load_state(ByteReader& in) override { load_node(0, 0, in); }

  void save_node(std::size_t node, ByteWriter& out) const {
    const Fork& fork = forks_[node];
    out.varint(fork.children == 0 ? 0 : fork.feature + 1);
    if (fork.children == 0) {
      const std::span<const double> cells(leaves_[node]);
      write_numbers(cells.first(leaf_size(0)), out);
      return write_numbers(cells.subspan(leaf_size(0)), out);
    }
    out.fixed(fork.threshold);
    save_node(fork.children, out);
    save_node(fork.children + 1, out);
  }

  void load_node(std::size_t node, std::size_t depth, ByteReader& in) {
    const std::uint64_t tag = in.varint();
    if (tag == 0) {
      Numbers blocks;
      read_numbers(in, leaves_[node], leaf_size(0), 1, 1);
      read_numbers(in, blocks, Leaf::class_size(features()), 1, labels().size());
      leaves_[node].insert(leaves_[node].end(), blocks.begin(), blocks.end());
      return;
    }
    if (tag > features() || depth >= kMaxDepth || forks_.size() + 2 >= 2 * kMaxLeaves)
      throw CorruptData("a learner's tree is out of shape");
    const std::size_t children = forks_.size();
    forks_[node] = {children, tag - 1, in.fixed<double>()};
    forks_.resize(children + 2);
    leaves_.resize(children + 2);
    load_node(children, depth + 1, in);
    load_node(children + 1, depth + 1, in);
  }

  std::pmr::vector<Fork> forks_;
  std::pmr::vector<Numbers> leaves_;  // also by node
};

}  // namespace

Learner* new_hoeffding_tree(const Setup& setup, std::pmr::memory_resource* memory) {
  return new_learner<TreeLearner>(setup, memory);
}

}  // namespace weir::engine::models
