// Ordinary least squares, from the means and the centred products of the features and the target.
// Those merge exactly, and lose nothing to a large offset.
#include <array>

#include "engine/models/pmml_writer.h"
#include "engine/models/triangle.h"

namespace weir::engine::models {
namespace {

class LinearLearner final : public Learner {
 public:
  LinearLearner(const Setup& setup, std::pmr::memory_resource* memory)
      : Learner(setup, memory),
        means_(setup.features + 1, memory),
        products_(triangle_size(setup.features + 1), memory) {}

  [[nodiscard]] std::string result() const override {
    // The target comes last, so its row is the right side of the normal equations.
    const std::span<const double> products(products_);
    const std::size_t last_row = triangle_size(features());
    std::vector<double> weights =
        solve_symmetric(products.first(last_row), products.subspan(last_row, features()));
    double intercept = means_.back();
    for (std::size_t i = 0; i < features(); ++i) intercept -= weights[i] * means_[i];
    weights.push_back(intercept);

    PmmlWriter out(*this);
    out.open("RegressionModel", {{"functionName", "regression"}});
    out.mining_schema(true);
    out.regression_table(weights);
    return out.finish();
  }

 private:
  void learn(std::span<const double> x, double target) override {
    absorb(x, target, static_cast<double>(rows() - 1), 1);
  }

  void merge_state(const Learner& later) override {
    const auto& other = static_cast<const LinearLearner&>(later);
    absorb(other.means_, other.means_.back(), static_cast<double>(rows()),
           static_cast<double>(other.rows()));
    for (std::size_t i = 0; i < products_.size(); ++i) products_[i] += other.products_[i];
  }

  // Takes in `theirs` rows that all lie at one point.
  void absorb(std::span<const double> x, double target, double ours, double theirs) {
    std::array<double, kMaxFeatures + 1> gaps;
    const double share = theirs / (ours + theirs);
    for (std::size_t i = 0; i <= features(); ++i) {
      gaps[i] = (i < features() ? x[i] : target) - means_[i];
      means_[i] += gaps[i] * share;
    }
    add_outer_product(products_, std::span(gaps).first(features() + 1), ours * share);
  }

  void save_state(ByteWriter& out) const override {
    write_numbers(means_, out);
    write_numbers(products_, out);
  }

  void load_state(ByteReader& in) override {
    read_numbers(in, means_, means_.size(), 1, 1);
    read_numbers(in, products_, products_.size(), 1, 1);
  }

  Numbers means_;
  Numbers products_;
};

}  // namespace

Learner* new_linear_regression(const Setup& setup, std::pmr::memory_resource* memory) {
  return new_learner<LinearLearner>(setup, memory);
}

}  // namespace weir::engine::models
