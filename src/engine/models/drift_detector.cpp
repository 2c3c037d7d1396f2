// ADWIN (Bifet and Gavaldà): a window of the latest values, which grows for as long as no older
// part of it has a mean that differs from the newer part's by more than chance allows. The window
// is kept as buckets, a few of each size 1, 2, 4 and so on, and may be cut between any two.
//
// The bound is scaled by the window's range, where the paper has values from 0 to 1. All that lies
// before the clearest cut is dropped at once, so that one change is not reported many times.
#include <algorithm>

#include "engine/models/learner.h"
#include "engine/models/model_error.h"

namespace weir::engine::models {
namespace {

constexpr std::size_t kBucketsOfASize = 5;
constexpr std::uint64_t kRowsBetweenTests = 32;
constexpr double kLeastPart = 5;

struct Bucket {
  double count = 0;
  double mean = 0;
  double squares = 0;  // of the deviations from the mean
  double least = HUGE_VAL;
  double most = -HUGE_VAL;

  void add(const Bucket& other) {
    const double gap = other.mean - mean;
    const double share = other.count / (count + other.count);
    squares += other.squares + gap * gap * count * share;
    mean += gap * share;
    count += other.count;
    least = std::min(least, other.least);
    most = std::max(most, other.most);
  }
};

class DriftDetector final : public Learner {
 public:
  DriftDetector(const Setup& setup, std::pmr::memory_resource* memory)
      : Learner(setup, memory), buckets_(memory) {
    if (!(setup.parameter > 0 && setup.parameter < 1))
      throw_invalid("delta must be between 0 and 1");
  }

  [[nodiscard]] std::string result() const override {
    const Bucket all = window();
    return R"({"rows": )" + std::to_string(rows()) + R"(, "changes": )" + std::to_string(changes_) +
           R"(, "noticed_at": )" + (changes_ == 0 ? "null" : std::to_string(noticed_at_)) +
           R"(, "width": )" + number_text(all.count) + R"(, "mean": )" + number_text(all.mean) +
           "}";
  }

 private:
  [[nodiscard]] Bucket window() const {
    Bucket all;
    for (const Bucket& each : buckets_) all.add(each);
    return all;
  }

  void learn(std::span<const double> x, double /*target*/) override {
    buckets_.push_back({1, x[0], 0, x[0], x[0]});
    // Where there is one too many of a size, the two oldest become one of the next.
    for (std::size_t newest = buckets_.size() - 1; newest >= kBucketsOfASize;) {
      const std::size_t oldest = newest - kBucketsOfASize;
      if (buckets_[oldest].count != buckets_[newest].count) break;
      buckets_[oldest].add(buckets_[oldest + 1]);
      buckets_.erase(buckets_.begin() + static_cast<std::ptrdiff_t>(oldest) + 1);
      newest = oldest;
    }
    if (rows() % kRowsBetweenTests != 0 || !cut()) return;
    while (cut()) continue;
    ++changes_;
    noticed_at_ = rows();
  }

  bool cut() {
    const Bucket all = window();
    if (all.most == all.least || all.count < 2 * kLeastPart) return false;
    const double surprise = std::log(2 * std::log(all.count) / setup().parameter);
    Bucket older;
    std::ptrdiff_t best = 0;
    double clearest = 0;
    for (std::ptrdiff_t i = 0; i + 1 < std::ssize(buckets_); ++i) {
      older.add(buckets_[i]);
      const double newer = all.count - older.count;
      if (older.count < kLeastPart || newer < kLeastPart) continue;
      const double gap = std::abs(older.mean - all.mean) * all.count / newer;
      const double scale = 1 / older.count + 1 / newer;
      const double bound = std::sqrt(2 * scale * surprise * all.squares / all.count) +
                           2 * scale * surprise * (all.most - all.least) / 3;
      if (gap <= bound || gap / std::sqrt(scale) <= clearest) continue;
      clearest = gap / std::sqrt(scale);
      best = i + 1;
    }
    buckets_.erase(buckets_.begin(), buckets_.begin() + best);
    return best > 0;
  }

  void save_state(ByteWriter& out) const override {
    out.varint(changes_);
    out.varint(noticed_at_);
    std::vector<double> cells;
    for (const Bucket& each : buckets_)
      cells.insert(cells.end(), {each.count, each.mean, each.squares, each.least, each.most});
    write_numbers(cells, out);
  }

  void load_state(ByteReader& in) override {
    constexpr std::size_t kCells = 5;
    changes_ = in.varint();
    noticed_at_ = in.varint();
    Numbers cells;
    read_numbers(in, cells, kCells, 1, 64 * kBucketsOfASize);
    for (std::size_t at = 0; at < cells.size(); at += kCells) {
      const double* cell = &cells[at];
      if (cell[0] < 1) throw CorruptData("a drift detector has an empty bucket");
      buckets_.push_back({cell[0], cell[1], cell[2], cell[3], cell[4]});
    }
  }

  std::pmr::vector<Bucket> buckets_;  // the oldest first
  std::uint64_t changes_ = 0;
  std::uint64_t noticed_at_ = 0;
};

}  // namespace

Learner* new_drift_detector(const Setup& setup, std::pmr::memory_resource* memory) {
  return new_learner<DriftDetector>(setup, memory);
}

}  // namespace weir::engine::models
