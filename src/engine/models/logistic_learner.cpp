// Logistic regression, of each class against the rest, by Newton's method on blocks of rows.
//
// The loss of the rows of earlier blocks is replaced by the quadratic that matched it when they
// were let go (Laplace's approximation), and the loss of the rows in hand is exact. So there is no
// learning rate, the features need no scaling, and up to one block gives the batch solution.
#include <algorithm>
#include <numeric>

#include "engine/models/pmml_writer.h"
#include "engine/models/triangle.h"

namespace weir::engine::models {
namespace {

constexpr std::size_t kBlockRows = 512;
constexpr int kMostNewtonSteps = 40;

// Of a weight's square, for a feature of variance 1; and of the intercept's, which is infinite
// without it while all rows are of one class.
constexpr double kPenalty = 0.1;
constexpr double kInterceptPenalty = 1e-4;

using Vector = std::vector<double>;

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.data(), a.data() + a.size(), b.data(), 0.0);
}

// One class against the rest. Its state is the weights w, then b and A of the earlier rows' loss
// ½ wᵀAw − bᵀw. A row in hand is its features, a 1 for the intercept, and its class.
class Fit {
 public:
  Fit(std::span<double> state, std::span<const double> rows, std::span<const double> penalties,
      std::size_t own_class)
      : size_(penalties.size()),
        weights_(state.first(size_)),
        pull_(state.subspan(size_, size_)),
        curvature_(state.subspan(2 * size_)),
        rows_(rows),
        penalties_(penalties),
        own_class_(static_cast<double>(own_class)) {}

  static std::size_t state_size(std::size_t weights) {
    return 2 * weights + triangle_size(weights);
  }

  void absorb_rows(Learner::Pause pause) {
    Vector slope;
    Vector curvature;
    for (int steps = 0;; ++steps) {
      pause();
      differentiate(slope, curvature);
      if (steps == kMostNewtonSteps || !descend(slope, curvature)) break;
    }
    const Vector product = symmetric_product(curvature, weights_);
    for (std::size_t i = 0; i < size_; ++i) pull_[i] = product[i] - slope[i];
    std::ranges::copy(curvature, curvature_.begin());
  }

 private:
  [[nodiscard]] double loss(std::span<const double> w) const {
    double sum = dot(w, symmetric_product(curvature_, w)) / 2 - dot(w, pull_);
    for (std::size_t i = 0; i < size_; ++i) sum += penalties_[i] * w[i] * w[i] / 2;
    for (std::size_t at = 0; at < rows_.size(); at += size_ + 1) {
      const double z =
          dot(w, rows_.subspan(at, size_)) * (rows_[at + size_] == own_class_ ? -1 : 1);
      sum += std::max(z, 0.0) + std::log1p(std::exp(-std::abs(z)));
    }
    return sum;
  }

  // Of the loss without the penalty, which follows the variances and so is added anew each time.
  void differentiate(Vector& slope, Vector& curvature) const {
    curvature.assign(curvature_.begin(), curvature_.end());
    slope = symmetric_product(curvature_, weights_);
    for (std::size_t i = 0; i < size_; ++i) slope[i] -= pull_[i];
    for (std::size_t at = 0; at < rows_.size(); at += size_ + 1) {
      const std::span<const double> x = rows_.subspan(at, size_);
      const double p = 1 / (1 + std::exp(-dot(weights_, x)));
      const double error = p - (rows_[at + size_] == own_class_ ? 1 : 0);
      for (std::size_t i = 0; i < size_; ++i) slope[i] += error * x[i];
      add_outer_product(curvature, x, p * (1 - p));
    }
  }

  // Takes Newton's step, or as much of it as lowers the loss. Returns whether it moved.
  bool descend(Vector slope, Vector curvature) {
    constexpr double kSettled = 1e-6;
    constexpr int kMostHalvings = 60;
    for (std::size_t i = 0; i < size_; ++i) {
      slope[i] += penalties_[i] * weights_[i];
      curvature[triangle_place(i, i)] += penalties_[i];
    }
    const Vector step = solve_symmetric(curvature, slope);
    if (!(dot(step, slope) > kSettled)) return false;
    const double before = loss(weights_);
    Vector moved(size_);
    for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
      for (std::size_t i = 0; i < size_; ++i)
        moved[i] = weights_[i] - std::ldexp(step[i], -halvings);
      if (const double after = loss(moved); std::isfinite(after) && after < before) {
        std::ranges::copy(moved, weights_.begin());
        return true;
      }
    }
    return false;
  }

  std::size_t size_;
  std::span<double> weights_;
  std::span<double> pull_;
  std::span<double> curvature_;
  std::span<const double> rows_;
  std::span<const double> penalties_;
  double own_class_;
};

class LogisticLearner final : public Learner {
 public:
  LogisticLearner(const Setup& setup, std::pmr::memory_resource* memory)
      : Learner(setup, memory),
        moments_(3 * setup.features, memory),
        fits_(memory),
        block_(memory) {}

  [[nodiscard]] std::string result() const override {
    PmmlWriter out(*this);
    if (labels().size() == 1) {
      out.open("TreeModel", {{"functionName", "classification"}});
      out.mining_schema(true);
      out.open("Node");
      out.leaf("True");
      out.leaf("ScoreDistribution",
               {{"value", labels()[0]}, {"recordCount", static_cast<double>(rows())}});
      return out.finish();
    }
    Vector fits(fits_.begin(), fits_.end());
    if (!block_.empty()) absorb_block(fits);
    if (labels().size() > 2) {
      write_chain(fits, out);
      return out.finish();
    }
    out.open("RegressionModel",
             {{"functionName", "classification"}, {"normalizationMethod", "logit"}});
    out.mining_schema(true);
    out.regression_table(weights_of(fits, 0), labels().data());
    out.regression_table(Vector{0}, &labels()[1]);
    return out.finish();
  }

 private:
  [[nodiscard]] std::size_t fit_size() const { return Fit::state_size(features() + 1); }
  [[nodiscard]] std::size_t row_size() const { return features() + 2; }
  // Of two classes, the second's fit would be the mirror of the first's.
  [[nodiscard]] std::size_t fit_count() const { return labels().size() > 2 ? labels().size() : 1; }

  // Features are taken relative to the first row's, which keeps a large offset out of the sums.
  [[nodiscard]] double origin(std::size_t i) const { return moments_[3 * i]; }

  void learn(std::span<const double> x, double target) override {
    if (fits_.size() == fit_size() && fit_count() > 1) {
      fits_.resize(2 * fit_size());
      for (std::size_t i = 0; i < fit_size(); ++i)
        fits_[fit_size() + i] = i < 2 * (features() + 1) ? -fits_[i] : fits_[i];
    }
    fits_.resize(fit_count() * fit_size());
    for (std::size_t i = 0; i < features(); ++i) {
      double* const moments = &moments_[3 * i];
      if (rows() == 1) moments[0] = x[i];
      const double value = block_.emplace_back(x[i] - moments[0]);
      const double gap = value - moments[1];
      moments[1] += gap / static_cast<double>(rows());
      moments[2] += gap * (value - moments[1]);
    }
    block_.insert(block_.end(), {1, target});
    if (block_.size() < kBlockRows * row_size()) return;
    absorb_block(fits_);
    block_.clear();
  }

  void absorb_block(std::span<double> fits) const {
    Vector penalties(features() + 1, kInterceptPenalty);
    for (std::size_t i = 0; i < features(); ++i)
      penalties[i] = kPenalty * moments_[3 * i + 2] / static_cast<double>(rows());
    for (std::size_t i = 0; i < fit_count(); ++i)
      Fit(fits.subspan(i * fit_size(), fit_size()), block_, penalties, i).absorb_rows(pause());
  }

  [[nodiscard]] Vector weights_of(std::span<const double> fits, std::size_t index) const {
    const std::span<const double> own = fits.subspan(index * fit_size(), features() + 1);
    Vector weights(own.begin(), own.end());
    for (std::size_t i = 0; i < features(); ++i) weights.back() -= weights[i] * origin(i);
    return weights;
  }

  // A model for each class, and a last one that makes their probabilities add up to 1.
  void write_chain(std::span<const double> fits, PmmlWriter& out) const {
    const auto output = [](std::size_t index) { return "p" + std::to_string(index + 1); };
    const auto open_segment = [&](std::string_view function, std::string_view method) {
      out.open("Segment");
      out.leaf("True");
      out.open("RegressionModel", {{"functionName", function}, {"normalizationMethod", method}});
    };
    out.open("MiningModel", {{"functionName", "classification"}});
    out.mining_schema(true);
    out.open("Segmentation", {{"multipleModelMethod", "modelChain"}});
    for (std::size_t i = 0; i < labels().size(); ++i) {
      open_segment("regression", "logit");
      out.mining_schema(false);
      out.open("Output");
      out.leaf("OutputField",
               {{"name", output(i)}, {"optype", "continuous"}, {"dataType", "double"}});
      out.close();
      out.regression_table(weights_of(fits, i));
      out.close();
      out.close();
    }
    open_segment("classification", "simplemax");
    out.open("MiningSchema");
    out.leaf("MiningField", {{"name", "target"}, {"usageType", "target"}});
    for (std::size_t i = 0; i < labels().size(); ++i)
      out.leaf("MiningField", {{"name", output(i)}});
    out.close();
    for (std::size_t i = 0; i < labels().size(); ++i) {
      // The intercept keeps the sum above 0 for a row that is far from every class.
      out.open("RegressionTable", {{"intercept", 1e-300}, {"targetCategory", labels()[i]}});
      out.leaf("NumericPredictor", {{"name", output(i)}, {"coefficient", 1.0}});
      out.close();
    }
  }

  void save_state(ByteWriter& out) const override {
    write_numbers(moments_, out);
    write_numbers(fits_, out);
    write_numbers(block_, out);
  }

  void load_state(ByteReader& in) override {
    read_numbers(in, moments_, moments_.size(), 1, 1);
    read_numbers(in, fits_, fit_size(), fit_count(), fit_count());
    read_numbers(in, block_, row_size(), 0, kBlockRows - 1);
  }

  Numbers moments_;  // for each feature: its origin, its mean, and its sum of squared deviations
  Numbers fits_;
  Numbers block_;
};

}  // namespace

Learner* new_logistic_regression(const Setup& setup, std::pmr::memory_resource* memory) {
  return new_learner<LogisticLearner>(setup, memory);
}

}  // namespace weir::engine::models
