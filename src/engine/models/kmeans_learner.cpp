// k-means over a summary of the stream, as in StreamKM++. The summary is a set of weighted points.
// When it is full, half as many are drawn from it by k-means++, and each takes the weight and the
// mean of those nearest to it. The clusters are found in the summary whenever they are asked for.
#include <algorithm>
#include <numeric>

#include "engine/models/model_error.h"
#include "engine/models/pmml_writer.h"

namespace weir::engine::models {
namespace {

constexpr std::size_t kPointsForACluster = 64;
constexpr int kRestarts = 10;
constexpr int kCandidates = 4;
constexpr int kMostLloydSteps = 30;

// SplitMix64, since the library's distributions differ between its versions.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : state_(seed) {}

  // An index, with a chance in proportion to its odds; nothing if all are 0.
  std::optional<std::size_t> pick(std::span<const double> odds) {
    std::uint64_t bits = state_ += 0x9E37'79B9'7F4A'7C15;
    bits = (bits ^ bits >> 30U) * 0xBF58'476D'1CE4'E5B9;
    bits = (bits ^ bits >> 27U) * 0x94D0'49BB'1331'11EB;
    double rest = static_cast<double>((bits ^ bits >> 31U) >> 11U) * 0x1p-53 *
                  std::accumulate(odds.begin(), odds.end(), 0.0);
    std::optional<std::size_t> picked;
    for (std::size_t i = 0; i < odds.size() && rest >= 0; ++i) {
      if (odds[i] > 0) picked = i;
      rest -= odds[i];
    }
    return picked;
  }

 private:
  std::uint64_t state_;
};

// A point, and so a centre, is its weight and then its coordinates.
class Grouping {
 public:
  // Draws up to `count` centres: fewer if there are not as many distinct points. Each is the best
  // of so many candidates.
  Grouping(std::span<const double> points, std::size_t width, std::size_t count, int candidates,
           Draws& draws)
      : points_(points),
        width_(width),
        nearest_(points.size() / width),
        squares_(nearest_.size(), HUGE_VAL) {
    std::vector<double> odds(nearest_.size());
    for (std::size_t i = 0; i < odds.size(); ++i) odds[i] = points_[i * width_];
    for (std::size_t centre = 0; centre < count; ++centre) {
      const std::optional<std::size_t> first = draws.pick(odds);
      if (!first) break;
      std::size_t picked = *first;
      double least = candidates > 1 ? cost_with(picked) : 0;
      for (int i = 1; i < candidates && centre > 0; ++i) {
        const std::size_t other = draws.pick(odds).value_or(picked);
        const double cost = cost_with(other);
        if (cost < least) picked = other;
        least = std::min(least, cost);
      }
      const std::span<const double> point = points_.subspan(picked * width_, width_);
      centres_.insert(centres_.end(), point.begin(), point.end());
      offer(centre);
      for (std::size_t i = 0; i < odds.size(); ++i) odds[i] = points_[i * width_] * squares_[i];
    }
    move_centres();
  }

  void settle(Learner::Pause pause) {
    for (int steps = 0; steps < kMostLloydSteps; ++steps) {
      pause();
      const std::vector<std::size_t> before = nearest_;
      std::ranges::fill(squares_, HUGE_VAL);
      for (std::size_t centre = 0; centre < centres_.size() / width_; ++centre) offer(centre);
      if (nearest_ == before) break;
      move_centres();
    }
  }

  [[nodiscard]] double cost() const {
    double sum = 0;
    for (std::size_t i = 0; i < squares_.size(); ++i) sum += points_[i * width_] * squares_[i];
    return sum;
  }

  // Those that have a point.
  [[nodiscard]] std::vector<std::span<const double>> centres() const {
    std::vector<std::span<const double>> found;
    for (std::size_t at = 0; at < centres_.size(); at += width_) {
      if (centres_[at] > 0) found.push_back(std::span(centres_).subspan(at, width_));
    }
    return found;
  }

 private:
  [[nodiscard]] double square_between(const double* a, const double* b) const {
    double square = 0;
    for (std::size_t j = 1; j < width_; ++j) square += (a[j] - b[j]) * (a[j] - b[j]);
    return square;
  }

  // If this point were a centre too.
  [[nodiscard]] double cost_with(std::size_t candidate) const {
    double sum = 0;
    const double* point = points_.data();
    for (std::size_t i = 0; i < squares_.size(); ++i, point += width_)
      sum += point[0] * std::min(squares_[i], square_between(point, &points_[candidate * width_]));
    return sum;
  }

  // Gives a centre the points that are nearer to it than to the one they have.
  void offer(std::size_t centre) {
    const double* const own = &centres_[centre * width_];
    const double* point = points_.data();
    for (std::size_t i = 0; i < nearest_.size(); ++i, point += width_) {
      const double square = square_between(point, own);
      if (square >= squares_[i]) continue;
      squares_[i] = square;
      nearest_[i] = centre;
    }
  }

  void move_centres() {
    for (std::size_t at = 0; at < centres_.size(); at += width_) centres_[at] = 0;
    for (std::size_t i = 0; i < nearest_.size(); ++i) {
      const double* const point = &points_[i * width_];
      double* const centre = &centres_[nearest_[i] * width_];
      const bool is_first = centre[0] == 0;
      centre[0] += point[0];
      const double share = point[0] / centre[0];
      for (std::size_t j = 1; j < width_; ++j)
        centre[j] = is_first ? point[j] : centre[j] + (point[j] - centre[j]) * share;
    }
  }

  std::span<const double> points_;
  std::size_t width_;
  std::vector<double> centres_;
  std::vector<std::size_t> nearest_;
  std::vector<double> squares_;  // of each point's distance to its nearest centre
};

class KMeansLearner final : public Learner {
 public:
  KMeansLearner(const Setup& setup, std::pmr::memory_resource* memory)
      : Learner(setup, memory), points_(memory) {
    if (!(setup.parameter >= 1 && setup.parameter <= kMaxClusters))
      throw_invalid("the number of clusters must be from 1 to " + std::to_string(kMaxClusters));
  }

  [[nodiscard]] std::string result() const override {
    Draws draws(0);
    std::optional<Grouping> best;
    for (int i = 0; i < kRestarts; ++i) {
      Grouping trial(points_, width(), clusters(), kCandidates, draws);
      trial.settle(pause());
      if (!best || trial.cost() < best->cost()) best = std::move(trial);
    }
    // In the order of their coordinates, so that a cluster tends to keep its number.
    std::vector<std::span<const double>> centres = best->centres();
    std::ranges::stable_sort(centres, [](std::span<const double> a, std::span<const double> b) {
      return std::ranges::lexicographical_compare(a.subspan(1), b.subspan(1));
    });

    PmmlWriter out(*this);
    out.open("ClusteringModel", {{"functionName", "clustering"},
                                 {"modelClass", "centerBased"},
                                 {"numberOfClusters", static_cast<double>(centres.size())}});
    out.mining_schema(false);
    out.open("ComparisonMeasure", {{"kind", "distance"}});
    out.leaf("euclidean");
    out.close();
    for (std::size_t i = 0; i < features(); ++i)
      out.leaf("ClusteringField", {{"field", PmmlWriter::feature(i)}});
    for (std::size_t i = 0; i < centres.size(); ++i) {
      out.open("Cluster", {{"id", std::to_string(i + 1)}, {"size", centres[i][0]}});
      out.array(centres[i].subspan(1));
      out.close();
    }
    return out.finish();
  }

 private:
  [[nodiscard]] std::size_t clusters() const { return static_cast<std::size_t>(setup().parameter); }
  [[nodiscard]] std::size_t width() const { return features() + 1; }
  [[nodiscard]] std::size_t points_kept() const {
    return std::min(kPointsForACluster * clusters(), 4 * kMaxClusters);
  }

  void learn(std::span<const double> x, double /*target*/) override {
    points_.push_back(1);
    points_.insert(points_.end(), x.begin(), x.end());
    reduce_if_full(rows());
  }

  void merge_state(const Learner& later) override {
    const auto& other = static_cast<const KMeansLearner&>(later);
    points_.insert(points_.end(), other.points_.begin(), other.points_.end());
    reduce_if_full(rows() + other.rows());
  }

  void reduce_if_full(std::uint64_t seed) {
    if (points_.size() < 2 * points_kept() * width()) return;
    Draws draws(seed);
    const Grouping fewer(points_, width(), points_kept(), 1, draws);
    points_.clear();
    for (const std::span<const double> centre : fewer.centres())
      points_.insert(points_.end(), centre.begin(), centre.end());
  }

  void save_state(ByteWriter& out) const override { write_numbers(points_, out); }

  void load_state(ByteReader& in) override {
    read_numbers(in, points_, width(), 1, 2 * points_kept() - 1);
    for (std::size_t i = 0; i < points_.size(); ++i) {
      if (std::abs(points_[i]) > 2 * kMaxMagnitude ||
          (i % width() == 0 && (points_[i] < 1 || points_[i] > static_cast<double>(rows())))) {
        throw CorruptData("a learner has a point out of range");
      }
    }
  }

  Numbers points_;
};

}  // namespace

Learner* new_kmeans(const Setup& setup, std::pmr::memory_resource* memory) {
  return new_learner<KMeansLearner>(setup, memory);
}

}  // namespace weir::engine::models
