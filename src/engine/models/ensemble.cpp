// MiningModel: forests, boosted ensembles, and chains of models.
#include <algorithm>
#include <numeric>

#include "engine/models/predicate.h"
#include "engine/models/scorer.h"
#include "engine/selection.h"

namespace weir::engine::models {
namespace {

enum class Method : std::uint8_t { kSum, kAverage, kMedian, kVote, kFirst, kChain };

// What a segment without a prediction does to the ensemble's.
enum class OnMissing : std::uint8_t { kSpoil, kSkip, kContinue };

struct Segment {
  Predicate predicate;
  double weight;
  Scorer model;
};

struct Ensemble {
  Method method;
  OnMissing on_missing;
  double missing_threshold;
  SharedTarget target;
  std::vector<Segment> segments;

  void operator()(Sheet& sheet, Selection rows, const Scores& scores) const;
};

// One batch's way through the segments.
class EnsembleRun {
 public:
  EnsembleRun(const Ensemble& ensemble, Sheet& sheet, const Scores& scores)
      : ensemble_(ensemble),
        sheet_(sheet),
        scores_(scores),
        present_(sheet.spare(0)),
        absent_(sheet.spare(0)),
        sums_(sheet.spare(0, width())) {}

  void run(Selection rows) {
    Row* const waiting_rows = sheet_.arena().allocate<Row>(rows.size());
    Selection waiting = rows;
    for (const Segment& segment : ensemble_.segments) {
      const Sheet::Scratch scratch(sheet_);
      const auto applies = [&](Row row) {
        return segment.predicate.test(sheet_, row) == Truth::kTrue;
      };
      const Selection chosen = segment.predicate.is_always_true()
                                   ? waiting
                                   : keep_rows(waiting, sheet_.arena(), applies);
      if (chosen.empty()) continue;
      const Scores part(sheet_, *segment.model.target);
      segment.model.score(sheet_, chosen, part);
      add(segment, chosen, part);
      if (ensemble_.method == Method::kFirst || ensemble_.on_missing == OnMissing::kSpoil)
        waiting = keep_rows(waiting, waiting_rows, [&](Row row) { return !is_decided(row); });
    }
    for (const Row row : rows) finish(row);
  }

 private:
  [[nodiscard]] bool passes_on() const {
    return ensemble_.method == Method::kFirst || ensemble_.method == Method::kChain;
  }

  // How many numbers a row gathers.
  [[nodiscard]] std::size_t width() const {
    if (passes_on()) return 0;
    if (ensemble_.method == Method::kMedian) return ensemble_.segments.size();
    return std::max<std::size_t>(scores_.classes, 1);
  }
  [[nodiscard]] std::span<double> sums(Row row) const { return {sums_ + row * width(), width()}; }

  [[nodiscard]] bool is_decided(Row row) const {
    return (absent_[row] > 0 && ensemble_.on_missing != OnMissing::kSkip) ||
           (present_[row] > 0 && ensemble_.method == Method::kFirst);
  }

  void add(const Segment& segment, Selection rows, const Scores& part) {
    const double weight = segment.weight;
    for (const Row row : rows) {
      const double value = part.values[row];
      if (passes_on()) {
        replace(row, segment.model.target == ensemble_.target ? &part : nullptr);
      } else if (!is_missing(value)) {
        gather(row, value, weight, part);
      }
      (is_missing(value) ? absent_ : present_)[row] += weight;
    }
  }

  void replace(Row row, const Scores* part) const {
    scores_.values[row] = part == nullptr ? kMissing : part->values[row];
    for (std::size_t i = 0; i < scores_.classes; ++i)
      scores_.shares(row)[i] = part == nullptr ? kMissing : part->shares(row)[i];
  }

  void gather(Row row, double value, double weight, const Scores& part) const {
    const std::span<double> sum = sums(row);
    if (ensemble_.method == Method::kMedian) {
      sum[static_cast<std::size_t>(present_[row])] = value;
    } else if (ensemble_.method == Method::kVote) {
      sum[static_cast<std::size_t>(value)] += weight;
    } else if (ensemble_.target->purpose == Purpose::kRegression) {
      sum[0] += weight * value;
    } else {
      for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += weight * part.shares(row)[i];
    }
  }

  [[nodiscard]] bool is_spoilt(Row row) const {
    const double absent = absent_[row];
    if (present_[row] == 0) return true;
    if (absent == 0) return false;
    if (ensemble_.on_missing == OnMissing::kSpoil) return true;
    if (absent > ensemble_.missing_threshold * (absent + present_[row])) return true;
    if (ensemble_.on_missing == OnMissing::kSkip || passes_on()) return false;
    // To go on with a missing value is to let it take part in a vote, and to spoil a sum.
    return ensemble_.method != Method::kVote ||
           absent > *std::max_element(sums(row).begin(), sums(row).end());
  }

  void finish(Row row) const {
    if (is_spoilt(row)) return replace(row, nullptr);
    if (passes_on()) return;
    const std::span<double> sum = sums(row);
    if (ensemble_.method == Method::kMedian) {
      const auto count = static_cast<std::ptrdiff_t>(present_[row]);
      std::sort(sum.begin(), sum.begin() + count);
      scores_.values[row] = std::midpoint(sum[(count - 1) / 2], sum[count / 2]);
    } else if (ensemble_.target->purpose == Purpose::kRegression) {
      scores_.values[row] = ensemble_.method == Method::kSum ? sum[0] : sum[0] / present_[row];
    } else if (std::ranges::none_of(sum, is_missing)) {
      for (std::size_t i = 0; i < sum.size(); ++i) scores_.shares(row)[i] = sum[i] / present_[row];
      scores_.choose_likeliest(row);
      // Votes are no distances.
      if (ensemble_.target->purpose == Purpose::kClustering)
        std::ranges::fill(scores_.shares(row), kMissing);
    }
  }

  const Ensemble& ensemble_;
  Sheet& sheet_;
  const Scores& scores_;
  double* present_;  // by row, the weight of the segments with a prediction
  double* absent_;   // and of those without
  double* sums_;
};

void Ensemble::operator()(Sheet& sheet, Selection rows, const Scores& scores) const {
  EnsembleRun(*this, sheet, scores).run(rows);
}

bool serves(Method method, Purpose purpose) {
  if (method == Method::kSum || method == Method::kMedian) return purpose == Purpose::kRegression;
  if (method == Method::kAverage) return purpose != Purpose::kClustering;
  return method != Method::kVote || purpose != Purpose::kRegression;
}

}  // namespace

Scorer compile_ensemble(const Element& model, Scope& scope, const SharedTarget& target) {
  const Element* found = model.find_child("Segmentation");
  if (found == nullptr) model.refuse("an ensemble without a Segmentation");
  const Element& element = *found;
  const auto [method, is_weighted] = element.choice<std::pair<Method, bool>>(
      "multipleModelMethod", {{"sum", {Method::kSum, false}},
                              {"weightedSum", {Method::kSum, true}},
                              {"average", {Method::kAverage, false}},
                              {"weightedAverage", {Method::kAverage, true}},
                              {"median", {Method::kMedian, false}},
                              {"majorityVote", {Method::kVote, false}},
                              {"weightedMajorityVote", {Method::kVote, true}},
                              {"selectFirst", {Method::kFirst, false}},
                              {"modelChain", {Method::kChain, false}}});
  if (!serves(method, target->purpose)) element.refuse_value("multipleModelMethod");
  // Writers of PMML 4.3 have this attribute of 4.4 as an extension.
  const char* const treatment = element.find("x-missingPredictionTreatment")
                                    ? "x-missingPredictionTreatment"
                                    : "missingPredictionTreatment";
  const auto on_missing = element.choice<OnMissing>(treatment,
                                                    {{"returnMissing", OnMissing::kSpoil},
                                                     {"skipSegment", OnMissing::kSkip},
                                                     {"continue", OnMissing::kContinue}},
                                                    "continue");
  if (method == Method::kChain && on_missing == OnMissing::kSkip) element.refuse_value(treatment);
  Ensemble ensemble{method, on_missing, element.number("missingThreshold", 1), target, {}};

  const bool averages_shares =
      method == Method::kAverage && target->purpose == Purpose::kClassification;
  bool has_shares = true;
  for (const Element* each : element.children("Segment")) {
    each->skip_attributes({"id", "weight"});
    Predicate predicate(each->next_child("a predicate"), scope);
    Scorer part = compile_model(each->next_child("a model"), scope.compilation(), {&scope, target});
    if (part.target == target) {
      has_shares = has_shares && part.has_shares;
    } else if (method != Method::kChain) {
      each->malformed("predicts something else than its ensemble");
    }
    if (averages_shares && !part.has_shares) each->malformed("has no probabilities to average");
    for (const Scorer::Output& output : part.outputs) {
      if (method == Method::kChain)
        scope.define(*output.definition, output.definition->string("name"), output.symbol);
    }
    const double weight = is_weighted && each->find("weight") ? each->count("weight") : 1;
    ensemble.segments.push_back({std::move(predicate), weight, std::move(part)});
  }
  if (ensemble.segments.empty()) element.malformed("lacks the element Segment");
  if (ensemble.segments.back().model.target != target)
    element.malformed("ends with a model that predicts something else than the chain");

  scope.compilation().widen(4 + (method == Method::kMedian ? ensemble.segments.size() : 0) +
                            2 * target->classes.size());
  std::vector<Scorer::Output> outputs;
  if (method == Method::kChain) outputs = ensemble.segments.back().model.outputs;
  return {std::move(ensemble), has_shares || method == Method::kVote, std::move(outputs)};
}

}  // namespace weir::engine::models
