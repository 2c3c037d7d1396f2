// Which of two rows is preferred, by their scores. It is a strict partial order.
//
// A preference is written as its *shape*: `<` for a score of which less is better and `>` for one
// of which more is; `(...)` around parts that are equally important, and `[...]` around parts of
// falling priority. So `[(<>)<]` is "a LOWEST AND b HIGHEST PRIOR TO c LOWEST". Definitions store
// it.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/batch.h"

namespace weir::engine {

// The lesser rank is better. Where ranks are equal and values are not the same word, the values
// decide. A null is kNullScore.
struct Score {
  std::uint64_t rank = 0;
  Word value = 0;
};

inline constexpr Score kNullScore{~std::uint64_t{0}, 0};

enum class Verdict : std::uint8_t { kEqual, kBetter, kWorse, kNeither };

class Preference {
 public:
  // Negative if the first of two values of that score is the lesser, and so on.
  using CompareValues = std::function<int(std::size_t score, Word, Word)>;

  // Nothing if it is malformed.
  static std::optional<Preference> of_shape(std::string_view shape);

  [[nodiscard]] std::size_t scores() const { return prefers_more_.size(); }
  [[nodiscard]] bool prefers_more(std::size_t score) const { return prefers_more_[score]; }

  // Those in which a row must be no worse than another to beat it.
  [[nodiscard]] std::vector<std::size_t> leading_scores() const;

  void compare_values_by(CompareValues compare) { compare_values_ = std::move(compare); }

  // What the first row is to the second.
  [[nodiscard]] Verdict compare(const Score* left, const Score* right) const {
    if (!is_pareto_) return compare(0, left, right);
    unsigned verdict = 0;
    for (std::size_t i = 0; i < width_; ++i)
      verdict |= static_cast<unsigned>(compare(i, left[i], right[i]));
    return static_cast<Verdict>(verdict);
  }

  // A total order of classes, in which each comes before those that it beats.
  [[nodiscard]] bool sorts_before(const Score* left, const Score* right) const;

 private:
  // In prefix order.
  struct Part {
    enum class Kind : std::uint8_t { kScore, kPareto, kPriority };
    Kind kind = Kind::kScore;
    std::size_t score = 0;
    std::size_t end = 0;  // of its own parts
  };

  [[nodiscard]] Verdict compare(std::size_t score, Score left, Score right) const {
    if (left.rank == right.rank && left.value != right.value) [[unlikely]]
      return compare_values(score, left.value, right.value);
    return static_cast<Verdict>((left.rank < right.rank ? 1U : 0U) |
                                (left.rank > right.rank ? 2U : 0U));
  }
  [[nodiscard]] Verdict compare_values(std::size_t score, Word left, Word right) const;
  [[nodiscard]] Verdict compare(std::size_t part, const Score* left, const Score* right) const;

  std::vector<Part> parts_;
  std::vector<bool> prefers_more_;
  std::size_t width_ = 0;
  bool is_pareto_ = false;  // of scores alone
  CompareValues compare_values_;
};

}  // namespace weir::engine
