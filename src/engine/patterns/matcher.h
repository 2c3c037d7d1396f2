// Finds the matches of a row pattern in a partition whose rows come one by one.
//
// An *attempt* has the partial matches that begin at one row, in the standard's order of
// preference. They take each row together. When one accepts, those after it are dropped, and its
// match stands unless one before it accepts later. Two that are at the same point are one, unless
// they differ in what a condition can read.
//
// Where the next attempt begins depends on how this one ends, so there is one at a time, and the
// next goes over the rows again. Only under SKIP TO NEXT ROW can they run side by side.
#pragma once

#include <array>

#include "engine/patterns/partial_matches.h"

namespace weir::engine {

struct PatternRules {
  enum class Skip { kPastLastRow, kToNextRow, kToFirst, kToLast };

  // What conditions read of the rows that were taken before the one in hand.
  struct Reading {
    enum class Kind { kLast, kFirst, kAll, kAllWithVariables };
    Kind kind = Kind::kLast;
    Variables variables;
    std::int64_t rows = 1;
  };

  Skip skip = Skip::kPastLastRow;
  Variables skip_to;
  std::optional<std::int64_t> within;
  bool shows_unmatched = false;
  bool runs_side_by_side = false;

  std::vector<Reading> readings;
  Variables reads_match;  // those whose conditions depend on more than the row and its neighbors
};

// One partition's rows, and what becomes of its matches.
class MatchHost {
 public:
  enum class Fit : std::uint8_t { kNo, kYes, kNeedsLaterRow };
  enum class SkipFault { kNoSuchRow, kFirstRow };

  virtual ~MatchHost() = default;

  virtual std::int64_t time_of(Position row) = 0;

  // Whether the trail's last row may have the variable that it has there.
  virtual Fit fits(const Trail& trail) = 0;

  // Whether the rows are there that its measures read.
  virtual bool is_complete(const Trail& match) = 0;
  virtual void on_match(Position start, const Trail& match) = 0;
  virtual void on_unmatched(Position row) = 0;

  // If this returns, the match is left out, and the search goes on at the next row.
  virtual void on_skip_fault(SkipFault fault, Position start) = 0;

  // Called often. It may throw.
  virtual void keep_alive() = 0;
};

class Matcher {
 public:
  // How much is known of a partition.
  struct Input {
    Position end = 0;
    std::int64_t horizon = kDawn;  // no row to come has an earlier time
    bool has_ended = false;
  };

  Matcher(Automaton& automaton, const PatternRules& rules, MatchHost& host);

  // Goes as far as it can. Throws PatternTooLarge; after any exception, `state` is of no use.
  void run(PartialMatches& state, const Input& input, std::size_t most_partial_matches);

  // The time that the horizon has to pass for run() to get further without a row.
  [[nodiscard]] static std::int64_t deadline(const PartialMatches& state, Position end);

 private:
  using Fit = MatchHost::Fit;

  [[nodiscard]] bool is_at_end(Position position) const {
    return uses_end_ && input_->has_ended && position == input_->end;
  }
  const Automaton::Choices& choices_of(const PartialMatch& partial, Position position) {
    return automaton_.choices(partial.point, uses_start_ && position == 0,
                              !partial.is_waiting && is_at_end(position));
  }

  void run_in_turn(PartialMatches& state);
  void run_side_by_side(PartialMatches& state);
  bool begin(PartialMatches& state, Attempt& attempt);
  bool advance(Attempt& attempt);
  void close(Attempt& attempt);
  bool take_row(Attempt& attempt);
  bool branch(Attempt& attempt, const PartialMatch& partial);
  Fit fits(Attempt& attempt, const Run& last, const PatternStep& step, Run& longer);
  bool arrive(const Attempt& attempt, const PartialMatch& partial, Position position);
  void merge_by_readings(const Attempt& attempt);
  bool conclude(PartialMatches& state, const Attempt& attempt);
  void note_dead_ends(const Attempt& attempt);

  Automaton& automaton_;
  const PatternRules& rules_;
  MatchHost& host_;
  bool uses_start_;
  bool uses_end_;

  // For one call of run().
  const Input* input_ = nullptr;
  std::size_t most_ = 0;

  // For one row of one attempt.
  std::vector<PartialMatch> next_;
  std::optional<Run> accepted_;
  std::int32_t last_shared_ =
      Run::kFirst;                      // where the last run of the partial match in hand now is
  std::vector<std::uint64_t> reached_;  // by state, the last `round_` that reached it
  std::uint64_t round_ = 0;

  // What the conditions gave that depend on the row alone.
  struct Known {
    std::uint64_t call = 0;
    Position row = 0;
    Fit fit = Fit::kNo;
  };
  std::array<Known, 256> known_;
  std::uint64_t call_ = 0;

  // If no condition reads the match, a state that led nowhere from a row will do so again. Knowing
  // that keeps a long run of rows, at which one attempt after another fails, linear.
  struct DeadEnds {
    Position first = 0;
    std::vector<std::uint64_t> by_row;  // a bit for each of the first 64 states
    std::vector<std::uint64_t> tried;   // by the attempt in `spare_`, from its start
  } dead_;
  bool notes_dead_ends_;
  std::vector<std::uint64_t> bits_;  // by point; that of the waiting state is the next

  Attempt spare_;  // one that has begun in this call
};

}  // namespace weir::engine
