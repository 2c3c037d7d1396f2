// ClusteringModel, with centres and a distance.
#include <algorithm>
#include <numeric>

#include "engine/models/scorer.h"

namespace weir::engine::models {
namespace {

class Clustering {
 public:
  Clustering(const Element& model, Scope& scope, Target& target) {
    model.skip_attributes({"numberOfClusters"});
    model.allow_only("modelClass", "centerBased");
    const Element& measure = model.child("ComparisonMeasure");
    read_metric(measure);
    read_dimensions(model, measure, scope);
    for (const Element* cluster : model.children("Cluster")) {
      cluster->skip_attributes({"name", "size"});
      cluster->skip_children({"KohonenMap", "Partition", "Covariances"});
      const std::string number = std::to_string(centres_.size() + 1);
      centres_.push_back(
          {target.class_of(*cluster, cluster->find("id").value_or(number), scope.compilation()),
           cluster->next_child("an Array").numbers()});
      if (centres_.back().point.size() != dimensions_.size())
        cluster->malformed("does not have a number for each ClusteringField");
    }
    if (centres_.empty()) model.malformed("lacks the element Cluster");
  }

  void operator()(Sheet& sheet, Selection rows, const Scores& scores) const {
    // A distance over some of the fields is scaled up, as if the others were like them.
    double* present = sheet.spare(0);
    for (const Dimension& each : dimensions_) {
      for (const Row row : rows) present[row] += is_missing(sheet[each.slot][row]) ? 0 : each.share;
    }
    double* nearest = sheet.spare(HUGE_VAL);
    double* sums = sheet.spare();
    for (const Centre& centre : centres_) {
      sum_differences(centre, sheet, rows, sums);
      for (const Row row : rows) {
        if (present[row] == 0) continue;
        const double sum = sums[row] * (all_shares_ / present[row]);
        const double distance = root_ == 1 ? sum : std::pow(sum, 1 / root_);
        if (!std::isfinite(distance)) throw_invalid("the distance to a cluster is not finite");
        scores.shares(row)[centre.place] = distance;
        if (distance >= nearest[row]) continue;
        nearest[row] = distance;
        scores.values[row] = static_cast<double>(centre.place);
      }
    }
  }

 private:
  enum class Comparison : std::uint8_t { kDifference, kDelta };
  struct Dimension {
    Slot slot;
    Comparison comparison;
    double weight;
    double share = 1;  // of the adjustment for missing values
  };
  struct Centre {
    std::size_t place;
    std::vector<double> point;
  };

  void read_metric(const Element& measure) {
    measure.allow_only("kind", "distance");
    measure.skip_attributes({"minimum", "maximum"});
    const Element& metric = measure.next_child("a measure");
    const std::string_view name = metric.name();
    if (name == "euclidean" || name == "squaredEuclidean") {
      power_ = 2;
      root_ = name == "euclidean" ? 2 : 1;
    } else if (name == "minkowski") {
      root_ = power_ = metric.count("p-parameter");
      if (power_ == 0) metric.malformed("needs a p-parameter above 0");
    } else if (name == "chebychev") {
      takes_greatest_ = true;
    } else if (name != "cityBlock") {
      metric.refuse();
    }
  }

  void read_dimensions(const Element& model, const Element& measure, Scope& scope) {
    measure.skip_attributes({"compareFunction"});
    for (const Element* field : model.children("ClusteringField")) {
      if (!field->flag("isCenterField", true)) field->refuse_value("isCenterField");
      const auto comparison =
          (field->find("compareFunction") ? *field : measure)
              .choice<Comparison>(
                  "compareFunction",
                  {{"absDiff", Comparison::kDifference}, {"delta", Comparison::kDelta}}, "absDiff");
      dimensions_.push_back({scope.numeric_field(*field), comparison,
                             field->find("fieldWeight") ? field->count("fieldWeight") : 1});
    }
    if (dimensions_.empty()) model.malformed("lacks the element ClusteringField");
    if (const Element* weights = model.find_child("MissingValueWeights")) {
      const std::vector<double> shares = weights->next_child("an Array").numbers();
      if (shares.size() != dimensions_.size())
        weights->malformed("does not have a number for each ClusteringField");
      for (std::size_t i = 0; i < shares.size(); ++i) dimensions_[i].share = shares[i];
    }
    for (const Dimension& each : dimensions_) all_shares_ += each.share;
  }

  void sum_differences(const Centre& centre, const Sheet& sheet, Selection rows,
                       double* sums) const {
    for (const Row row : rows) sums[row] = 0;
    for (std::size_t i = 0; i < dimensions_.size(); ++i) {
      const Dimension& dimension = dimensions_[i];
      const double* x = sheet[dimension.slot];
      for (const Row row : rows) {
        if (is_missing(x[row])) continue;
        double gap = std::abs(x[row] - centre.point[i]);
        if (dimension.comparison == Comparison::kDelta) gap = gap == 0 ? 0 : 1;
        if (power_ != 1) gap = power_ == 2 ? gap * gap : std::pow(gap, power_);
        gap *= dimension.weight;
        sums[row] = takes_greatest_ ? std::max(sums[row], gap) : sums[row] + gap;
      }
    }
  }

  double power_ = 1;
  double root_ = 1;
  bool takes_greatest_ = false;
  double all_shares_ = 0;
  std::vector<Dimension> dimensions_;
  std::vector<Centre> centres_;
};

}  // namespace

Scorer compile_clustering(const Element& model, Scope& scope, const SharedTarget& target) {
  return {Clustering(model, scope, *target)};
}

}  // namespace weir::engine::models
