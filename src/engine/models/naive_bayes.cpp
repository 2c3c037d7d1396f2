// NaiveBayesModel. Likelihoods are kept as logarithms, since their product soon underflows.
#include <algorithm>
#include <numbers>

#include "engine/models/formula.h"
#include "engine/models/scorer.h"

namespace weir::engine::models {
namespace {

class NaiveBayes {
 public:
  NaiveBayes(const Element& model, Scope& scope, Target& target)
      : floor_(std::log(model.count("threshold"))) {
    Compilation& compilation = scope.compilation();
    const Element& output = model.child("BayesOutput");
    output.skip_attributes({"fieldName"});
    for (const Element* each : output.child("TargetValueCounts").children("TargetValueCount")) {
      const std::size_t place = target.class_of(*each, each->string("value"), compilation);
      if (!by_place_.emplace(place, places_.size()).second) each->malformed("repeats a class");
      places_.push_back(place);
      priors_.push_back(std::log(each->count("count")));
    }
    if (places_.empty()) output.malformed("has no class");
    compilation.widen(places_.size());
    for (const Element* input : model.child("BayesInputs").children("BayesInput")) {
      if (const Element* statistics = input->find_child("TargetValueStats")) {
        read_bells(*statistics, scope.numeric_field(*input, "fieldName"), compilation, target);
      } else {
        read_counts(*input, scope, target);
      }
    }
  }

  void operator()(Sheet& sheet, Selection rows, const Scores& scores) const {
    const std::size_t count = places_.size();
    double* all = sheet.spare(0, count);
    for (const Row row : rows) std::ranges::copy(priors_, all + row * count);
    for (const Continuous& input : continuous_) {
      for (const Row row : rows) {
        const double x = sheet[input.slot][row];
        for (std::size_t i = 0; i < count && !is_missing(x); ++i) {
          const Bell& bell = input.bells[i];
          const double gap = x - bell.mean;
          all[row * count + i] += std::max(bell.peak - gap * gap / (2 * bell.variance), floor_);
        }
      }
    }
    for (const Discrete& input : discrete_) {
      for (const Row row : rows) {
        // A value that is missing, or was never counted, favours no class.
        const auto found = input.likelihoods.find(key_of(sheet[input.slot][row]));
        if (found == input.likelihoods.end()) continue;
        for (std::size_t i = 0; i < count; ++i) all[row * count + i] += found->second[i];
      }
    }
    for (const Row row : rows) {
      const double* own = all + row * count;
      const double greatest = *std::max_element(own, own + count);
      std::ranges::fill(scores.shares(row), 0.0);
      for (std::size_t i = 0; i < count; ++i)
        scores.shares(row)[places_[i]] = std::exp(own[i] - greatest);
      scores.normalize(row);
      scores.choose_likeliest(row);
    }
  }

 private:
  struct Bell {
    double mean = 0;
    double variance = 0;
    double peak = 0;  // the logarithm of the density at the mean
  };
  struct Continuous {
    Slot slot;
    std::vector<Bell> bells;
  };
  struct Discrete {
    Slot slot;
    std::unordered_map<std::uint64_t, std::vector<double>> likelihoods;
  };

  // Among this model's classes, which may be fewer than its ensemble's.
  std::size_t own_class(const Element& element, Compilation& compilation, Target& target) const {
    const auto found =
        by_place_.find(target.class_of(element, element.string("value"), compilation));
    if (found == by_place_.end()) element.malformed("has a class that BayesOutput lacks");
    return found->second;
  }

  void read_bells(const Element& statistics, Slot slot, Compilation& compilation, Target& target) {
    std::vector<Bell> bells(places_.size());
    for (const Element* each : statistics.children("TargetValueStat")) {
      const Element& shape = each->next_child("a distribution");
      if (shape.name() != "GaussianDistribution") shape.refuse();
      const double variance = shape.count("variance");
      bells[own_class(*each, compilation, target)] = {
          shape.number("mean"), variance, -std::log(2 * std::numbers::pi * variance) / 2};
    }
    if (std::ranges::any_of(bells, [](const Bell& bell) { return bell.variance == 0; }))
      statistics.malformed("needs a variance above 0 for each class");
    continuous_.push_back({slot, std::move(bells)});
  }

  void read_counts(const Element& input, Scope& scope, Target& target) {
    Compilation& compilation = scope.compilation();
    Symbol field = scope.field(input, "fieldName");
    if (const Element* derived = input.find_child("DerivedField"))
      field = compile_derived_field(*derived, scope);
    Discrete result{field.slot, {}};
    // The rows of each class that had a value in this field.
    std::vector<double> totals(places_.size());
    compilation.keep_numbers(input, places_.size());
    for (const Element* pair : input.children("PairCounts")) {
      compilation.keep_numbers(*pair, places_.size());
      const double value = compilation.literal(*pair, pair->string("value"), field.type);
      if (is_missing(value)) pair->malformed("counts NaN");
      std::vector<double>& counts = result.likelihoods[key_of(value)];
      counts.resize(places_.size());
      for (const Element* each : pair->child("TargetValueCounts").children("TargetValueCount")) {
        const std::size_t own = own_class(*each, compilation, target);
        counts[own] += each->count("count");
        totals[own] += each->count("count");
      }
    }
    for (auto& [value, counts] : result.likelihoods) {
      for (std::size_t i = 0; i < counts.size(); ++i)
        counts[i] = counts[i] == 0 ? floor_ : std::log(counts[i] / totals[i]);
    }
    discrete_.push_back(std::move(result));
  }

  double floor_;
  std::vector<std::size_t> places_;  // in the target, of each of this model's classes
  std::unordered_map<std::size_t, std::size_t> by_place_;
  std::vector<double> priors_;
  std::vector<Continuous> continuous_;
  std::vector<Discrete> discrete_;
};

}  // namespace

Scorer compile_naive_bayes(const Element& model, Scope& scope, const SharedTarget& target) {
  return {NaiveBayes(model, scope, *target)};
}

}  // namespace weir::engine::models
