// A learner takes rows one at a time, in bounded memory, and at any moment can write the model that
// they amount to as PMML. So there is one scorer for all models, and one learnt here can be taken
// elsewhere. The same rows in the same order give the same model, wherever it is saved and loaded.
#pragma once

#include <memory_resource>
#include <span>
#include <string>
#include <vector>

#include "engine/bytes.h"
#include "engine/models/values.h"

namespace weir::engine::models {

inline constexpr std::size_t kMaxFeatures = 256;
inline constexpr std::size_t kMaxLabels = 100;
inline constexpr std::size_t kMaxLabelBytes = 1000;
inline constexpr std::size_t kMaxClusters = 256;
inline constexpr double kMaxMagnitude = 1e100;  // so that sums of squares stay finite

// The numbers are stored.
enum class Algorithm : std::uint8_t {
  kLinearRegression = 1,
  kLogisticRegression = 2,
  kKMeans = 3,
  kHoeffdingTree = 4,
  kDrift = 5,  // its one feature is what it watches, and its result is JSON
};

struct Setup {
  Algorithm algorithm;
  std::size_t features;
  double parameter = 0;  // the number of clusters, or a drift's chance of a false alarm
  DataType label_type = DataType::kString;

  bool operator==(const Setup&) const = default;
};

struct Example {
  std::span<const double> features;
  double number = 0;            // what a regression is to predict
  std::string_view label = {};  // or a classifier; UTF-8
};

using Numbers = std::pmr::vector<double>;

// All that a learner holds is in the memory that it was made in, and goes when that does: none is
// ever destroyed. What follows throws ModelError, and load() CorruptData.
class Learner {
 public:
  static Learner& make(const Setup& setup, std::pmr::memory_resource* memory);
  static Learner& load(std::string_view saved, std::pmr::memory_resource* memory);

  virtual ~Learner() = default;

  // Long computations call this now and then. It may throw, and the learner is then unusable.
  using Pause = void (*)();
  void set_pause(Pause pause) { pause_ = pause; }

  // Leaves the learner as it was if it refuses the example.
  void add(const Setup& setup, const Example& example);

  // Only for a linear regression and k-means.
  void merge(const Learner& later);

  [[nodiscard]] std::string save() const;
  [[nodiscard]] virtual std::string result() const = 0;

  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] std::span<const std::pmr::string> labels() const { return labels_; }

 protected:
  Learner(const Setup& setup, std::pmr::memory_resource* memory) : setup_(setup), labels_(memory) {}

  [[nodiscard]] std::size_t features() const { return setup_.features; }
  // Within learn(), this counts the row in hand. Within merge_state(), not yet the other's.
  [[nodiscard]] std::uint64_t rows() const { return rows_; }

  [[nodiscard]] Pause pause() const { return pause_; }

  static void write_numbers(std::span<const double> numbers, ByteWriter& out);
  // Requires a multiple of `unit` numbers, from `least` to `most` times, and that all are finite.
  static void read_numbers(ByteReader& in, Numbers& numbers, std::size_t unit, std::size_t least,
                           std::size_t most);

 private:
  // A classifier's target is the place of its label, which may be new.
  virtual void learn(std::span<const double> x, double target) = 0;
  virtual void merge_state(const Learner& later);
  virtual void save_state(ByteWriter& out) const = 0;
  virtual void load_state(ByteReader& in) = 0;

  void require_same(const Setup& setup) const;
  std::size_t place_of(std::string_view label);

  Setup setup_;
  Pause pause_ = [] {};
  std::uint64_t rows_ = 0;
  std::pmr::vector<std::pmr::string> labels_;
};

// For Learner::make().
Learner* new_linear_regression(const Setup& setup, std::pmr::memory_resource* memory);
Learner* new_logistic_regression(const Setup& setup, std::pmr::memory_resource* memory);
Learner* new_kmeans(const Setup& setup, std::pmr::memory_resource* memory);
Learner* new_hoeffding_tree(const Setup& setup, std::pmr::memory_resource* memory);
Learner* new_drift_detector(const Setup& setup, std::pmr::memory_resource* memory);

template <typename T>
Learner* new_learner(const Setup& setup, std::pmr::memory_resource* memory) {
  return new (memory->allocate(sizeof(T), alignof(T))) T(setup, memory);
}

}  // namespace weir::engine::models
