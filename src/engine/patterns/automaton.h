// A row pattern as a program, and what can come next at each *point* of it: the start, the place
// after a step that takes a row, or an absence that is being watched.
#pragma once

#include <bitset>
#include <cstdint>
#include <stdexcept>
#include <unordered_map>
#include <vector>

#include "engine/no_postgres.h"

namespace weir::engine {

using Variable = std::uint8_t;
using Variables = std::bitset<256>;

// Matching would take more than a stated limit allows.
class PatternTooLarge : public std::runtime_error {
 public:
  enum class Limit { kPartialMatches, kRows, kChoices };
  explicit PatternTooLarge(Limit limit)
      : std::runtime_error("a pattern is too large"), limit_(limit) {}
  [[nodiscard]] Limit limit() const { return limit_; }

 private:
  Limit limit_;
};

// Unless it says otherwise, each goes on to the next.
struct PatternStep {
  enum class Kind : std::uint8_t {
    kRow,      // takes a row that fits the variable
    kAbsence,  // accepts once time is up, unless a row has fitted the variable
    kAccept,
    kFork,      // or, as the second choice, to `target`
    kLazyFork,  // the same with `target` as the first
    kJump,
    kArrow,
    kAtStart,  // of the partition
    kAtEnd,
    kBeginRound,
    kEndRound,  // to `target` if the round of the loop took no row
  };
  Kind kind = Kind::kAccept;
  Variable variable = 0;
  bool is_excluded = false;
  std::uint32_t target = 0;
};

class Automaton {
 public:
  using Point = std::uint32_t;  // the step at which to go on

  static constexpr std::size_t kMaxChoices = 2'000'000;  // over all points

  struct Choice {
    PatternStep step;  // kRow, kAbsence or kAccept
    Point next = 0;
    bool is_after_arrow = false;
  };

  struct Choices {
    std::vector<Choice> all;  // the preferred first
    std::size_t live = 0;     // how many come before the first that accepts
    bool accepts = false;
    bool may_wait = false;  // one of the live is after an arrow
  };

  // The last step accepts.
  explicit Automaton(std::vector<PatternStep> steps);

  [[nodiscard]] std::size_t points() const { return steps_.size(); }
  [[nodiscard]] bool is_point(Point step) const {
    return steps_[step].kind == PatternStep::Kind::kAbsence ||
           (step > 0 && steps_[step - 1].kind == PatternStep::Kind::kRow);
  }
  [[nodiscard]] bool has(PatternStep::Kind kind) const;

  // `at_start` and `at_end` say where in the partition this is. The result stays good.
  const Choices& choices(Point point, bool at_start, bool at_end) {
    const Choices* known = at_start || at_end ? nullptr : inner_[point];
    return known != nullptr ? *known : find_choices(point, at_start, at_end);
  }

 private:
  const Choices& find_choices(Point point, bool at_start, bool at_end);

  std::vector<PatternStep> steps_;
  std::vector<const Choices*> inner_;
  std::unordered_map<std::uint64_t, Choices> known_;
  std::size_t total_ = 0;
};

}  // namespace weir::engine
