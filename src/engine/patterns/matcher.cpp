#include "engine/patterns/matcher.h"

#include <algorithm>
#include <string>
#include <unordered_set>
#include <utility>

namespace weir::engine {
namespace {

using Kind = PatternStep::Kind;
using Reading = PatternRules::Reading;

// Before equal ones are merged, there may be this many times the limit.
constexpr std::size_t kSurplus = 16;
constexpr std::size_t kFewRuns = 64;

// After this many times the limit in rows, the attempts so far tell how many will overlap.
constexpr std::size_t kPatience = 500;

void append_reading(const Reading& reading, const Trail& trail, ByteWriter& out) {
  std::int64_t skipped = 0;
  std::int64_t wanted = kNever;
  if (reading.kind == Reading::Kind::kLast) wanted = reading.rows;
  if (reading.kind == Reading::Kind::kFirst)
    skipped = std::max<std::int64_t>(trail.count(reading.variables) - reading.rows, 0);
  Position joined = -1;
  trail.each_run([&](const Run& run) {
    if (!reading.variables[run.variable]) return true;
    const std::int64_t passed = std::min(skipped, run.end - run.begin);
    const Position end = run.end - passed;
    const Position begin = end - std::min(wanted, end - run.begin);
    skipped -= passed;
    wanted -= end - begin;
    if (begin == end) return true;
    if (end != joined || reading.kind == Reading::Kind::kAllWithVariables) {
      out.fixed(std::array{joined, end});
      if (reading.kind == Reading::Kind::kAllWithVariables) out.fixed(run.variable);
    }
    joined = begin;
    return wanted > 0;
  });
  out.fixed(std::array<Position, 2>{joined, -1});
}

}  // namespace

Matcher::Matcher(Automaton& automaton, const PatternRules& rules, MatchHost& host)
    : automaton_(automaton),
      rules_(rules),
      host_(host),
      uses_start_(automaton.has(Kind::kAtStart)),
      uses_end_(automaton.has(Kind::kAtEnd)),
      reached_(2 * automaton.points()),
      notes_dead_ends_(rules.reads_match.none() && !rules.runs_side_by_side),
      bits_(automaton.points()) {
  std::uint64_t bit = 1;
  for (Automaton::Point point = 0; point < bits_.size(); ++point) {
    if (automaton.is_point(point)) bits_[point] = std::exchange(bit, bit << 2U);
  }
}

void Matcher::run(PartialMatches& state, const Input& input, std::size_t most_partial_matches) {
  input_ = &input;
  most_ = most_partial_matches;
  ++call_;
  rules_.runs_side_by_side ? run_side_by_side(state) : run_in_turn(state);
}

std::int64_t Matcher::deadline(const PartialMatches& state, Position end) {
  for (const Attempt& attempt : state.attempts) {
    if (attempt.next == end && !attempt.partial.empty()) return attempt.deadline;
  }
  return kNever;
}

void Matcher::run_in_turn(PartialMatches& state) {
  dead_.by_row.clear();
  dead_.tried.clear();
  if (!state.attempts.empty()) {
    Attempt& attempt = state.attempts[0];
    if (!advance(attempt) || !conclude(state, attempt)) return;
    std::swap(spare_, attempt);
    state.attempts.clear();
  }
  const Position first = state.next_start;
  std::size_t long_attempts = 0;
  std::size_t steps = 0;
  while (begin(state, spare_)) {
    if (!advance(spare_) || !conclude(state, spare_)) {
      state.attempts.push_back(std::move(spare_));
      return;
    }
    if (state.next_start >= spare_.next) continue;
    note_dead_ends(spare_);

    // Attempts that overlap would be partial matches side by side, and the limit is theirs too.
    const auto length = static_cast<std::size_t>(spare_.next - spare_.start);
    if (length <= most_) continue;
    steps += length;
    if (++long_attempts * length > most_ * (state.next_start - first) && steps > kPatience * most_)
      throw PatternTooLarge(PatternTooLarge::Limit::kPartialMatches);
  }
}

void Matcher::run_side_by_side(PartialMatches& state) {
  std::size_t total = 0;
  const auto is_done = [&](Attempt& attempt) {
    if (advance(attempt) && conclude(state, attempt)) return true;
    total += std::max<std::size_t>(attempt.partial.size(), 1);
    if (total > most_) throw PatternTooLarge(PatternTooLarge::Limit::kPartialMatches);
    return false;
  };
  std::size_t kept = 0;
  for (Attempt& attempt : state.attempts) {
    if (is_done(attempt)) continue;
    if (&attempt != &state.attempts[kept]) std::swap(attempt, state.attempts[kept]);
    ++kept;
  }
  state.attempts.resize(kept);
  while (begin(state, spare_)) {
    if (!is_done(spare_)) state.attempts.push_back(std::move(spare_));
  }
}

bool Matcher::begin(PartialMatches& state, Attempt& attempt) {
  const Position start = state.next_start;
  if (start >= input_->end) return false;
  ++state.next_start;
  attempt.start = attempt.next = start;
  attempt.deadline = kNever;
  attempt.shared.clear();
  attempt.compacted = 0;
  attempt.partial.clear();
  attempt.best.reset();
  const PartialMatch empty{.last = {start, start}};
  const Automaton::Choices& choices = choices_of(empty, start);
  if (choices.accepts) attempt.best = empty.last;
  if (choices.live > 0) attempt.partial.push_back(empty);
  dead_.tried.clear();
  return true;
}

// Returns whether it is decided.
bool Matcher::advance(Attempt& attempt) {
  while (!attempt.partial.empty()) {
    host_.keep_alive();
    if (attempt.next == input_->end) {
      if (!input_->has_ended && attempt.deadline >= input_->horizon) return false;
      close(attempt);
    } else if (attempt.deadline != kNever && host_.time_of(attempt.next) > attempt.deadline) {
      close(attempt);
    } else if (!take_row(attempt)) {
      return false;
    } else if (rules_.within && attempt.next == attempt.start + 1 && !attempt.partial.empty()) {
      attempt.deadline = add_time(host_.time_of(attempt.start), *rules_.within);
    }
  }
  return true;
}

// No further row can be part of it.
void Matcher::close(Attempt& attempt) {
  // With more time, a later attempt may get further.
  if (attempt.next < input_->end || !input_->has_ended) dead_.tried.clear();
  for (const PartialMatch& partial : attempt.partial) {
    const Automaton::Choices& choices = choices_of(partial, attempt.next);
    const auto is_absence = [](const Automaton::Choice& each) {
      return each.step.kind == Kind::kAbsence;
    };
    if (std::ranges::any_of(std::span(choices.all).first(choices.live), is_absence)) {
      attempt.best = partial.last;
      dead_.tried.clear();
      break;
    }
  }
  attempt.partial.clear();
}

// Returns false, with nothing changed, if that depends on a row that is yet to come.
bool Matcher::take_row(Attempt& attempt) {
  if (uses_end_ && !input_->has_ended && attempt.next + 1 == input_->end) return false;
  next_.clear();
  accepted_.reset();
  ++round_;
  const std::size_t shared = attempt.shared.size();
  for (const PartialMatch& partial : attempt.partial) {
    if (!branch(attempt, partial)) {
      attempt.shared.resize(shared);
      return false;
    }
    if (accepted_) break;
    if (next_.size() > kSurplus * most_)
      throw PatternTooLarge(PatternTooLarge::Limit::kPartialMatches);
  }
  if (next_.size() > 1 && !rules_.readings.empty()) merge_by_readings(attempt);
  if (next_.size() > most_) throw PatternTooLarge(PatternTooLarge::Limit::kPartialMatches);
  if (accepted_) attempt.best = accepted_;
  attempt.partial.swap(next_);
  ++attempt.next;
  if (attempt.shared.size() > 2 * attempt.compacted + kFewRuns) attempt.compact();
  return true;
}

// Adds what becomes of one partial match to next_, up to the first that accepts.
bool Matcher::branch(Attempt& attempt, const PartialMatch& partial) {
  const Position row = attempt.next;
  const Automaton::Choices& choices = choices_of(partial, row);
  const bool may_wait = choices.may_wait && row > attempt.start;
  const auto is_open = [&](const Automaton::Choice& choice) {
    return choice.step.kind != Kind::kAccept && (choice.is_after_arrow || !partial.is_waiting);
  };
  last_shared_ = Run::kFirst;
  Run longer;
  if (may_wait) {
    Fit any = Fit::kNo;
    for (auto choice = choices.all.begin(); choice != choices.all.end() && any == Fit::kNo;
         ++choice) {
      if (is_open(*choice)) any = fits(attempt, partial.last, choice->step, longer);
    }
    if (any == Fit::kNo) arrive(attempt, {partial.point, true, partial.last}, row + 1);
    if (any != Fit::kYes) return any == Fit::kNo;
  }
  for (const Automaton::Choice& choice : std::span(choices.all).first(choices.live)) {
    if (!is_open(choice)) continue;
    const Fit fit = fits(attempt, partial.last, choice.step, longer);
    if (fit == Fit::kNeedsLaterRow) return false;
    const bool is_absence = choice.step.kind == Kind::kAbsence;
    if ((fit == Fit::kYes) != is_absence &&
        arrive(attempt, {choice.next, false, is_absence ? partial.last : longer}, row + 1)) {
      break;
    }
  }
  return true;
}

// Sets `longer` to the last run of the trail with the next row added.
Matcher::Fit Matcher::fits(Attempt& attempt, const Run& last, const PatternStep& step,
                           Run& longer) {
  const Position row = attempt.next;
  Known& known = known_[step.variable];
  const bool is_known =
      known.call == call_ && known.row == row && !rules_.reads_match[step.variable];
  if (is_known && known.fit != Fit::kYes) return known.fit;

  longer = {row, row + 1, Run::kFirst, step.variable, step.is_excluded};
  bool is_added = false;
  if (last.begin < last.end && last.end == row && last.variable == step.variable &&
      last.is_excluded == step.is_excluded) {
    longer.begin = last.begin;
    longer.before = last.before;
  } else if (last.begin < last.end) {
    is_added = last_shared_ == Run::kFirst;
    if (is_added) {
      last_shared_ = static_cast<std::int32_t>(attempt.shared.size());
      attempt.shared.push_back(last);
    }
    longer.before = last_shared_;
  }
  if (!is_known) known = {call_, row, host_.fits({&attempt.shared, longer})};
  if (is_added && known.fit != Fit::kYes) {
    attempt.shared.pop_back();
    last_shared_ = Run::kFirst;
  }
  return known.fit;
}

// For a partial match that has got as far as `position`. Returns whether it accepts there.
bool Matcher::arrive(const Attempt& attempt, const PartialMatch& partial, Position position) {
  const std::size_t state = 2 * std::size_t{partial.point} + (partial.is_waiting ? 1 : 0);
  if (rules_.readings.empty() && std::exchange(reached_[state], round_) == round_) return false;
  const Automaton::Choices& choices = choices_of(partial, position);
  const bool accepts = choices.accepts && !partial.is_waiting;
  if (accepts) accepted_ = partial.last;
  if (choices.live == 0) return accepts;

  if (notes_dead_ends_ && !accepts) {
    const std::uint64_t bit = bits_[partial.point] << (partial.is_waiting ? 1U : 0U);
    const auto dead = static_cast<std::size_t>(position - dead_.first);
    if (dead < dead_.by_row.size() && (dead_.by_row[dead] & bit) != 0) return false;
    if (&attempt == &spare_) {
      dead_.tried.resize(position - attempt.start + 1);
      dead_.tried.back() |= bit;
    }
  }
  next_.push_back(partial);
  return accepts;
}

void Matcher::merge_by_readings(const Attempt& attempt) {
  const auto is_apart = [&](const PartialMatch& partial) {
    return std::exchange(reached_[2 * std::size_t{partial.point} + (partial.is_waiting ? 1 : 0)],
                         round_) != round_;
  };
  if (std::ranges::all_of(next_, is_apart)) return;
  std::unordered_set<std::string> seen;
  std::size_t kept = 0;
  for (const PartialMatch& partial : next_) {
    std::string key;
    ByteWriter out(key);
    out.fixed(2 * partial.point + (partial.is_waiting ? 1 : 0));
    for (const Reading& reading : rules_.readings)
      append_reading(reading, {&attempt.shared, partial.last}, out);
    if (seen.insert(std::move(key)).second) next_[kept++] = partial;
  }
  next_.resize(kept);
}

// For one that is decided. Returns false if it has to wait for a row that its measures read.
bool Matcher::conclude(PartialMatches& state, const Attempt& attempt) {
  using Skip = PatternRules::Skip;
  if (!attempt.best) {
    if (rules_.shows_unmatched && attempt.start >= state.covered) host_.on_unmatched(attempt.start);
    return true;
  }
  const Trail match{&attempt.shared, *attempt.best};
  if (!host_.is_complete(match)) return false;
  if (!match.empty() && rules_.skip != Skip::kToNextRow) {
    const std::optional<Position> next = rules_.skip == Skip::kPastLastRow ? match.last.end
                                         : rules_.skip == Skip::kToFirst
                                             ? match.from_first(rules_.skip_to, 0)
                                             : match.from_last(rules_.skip_to, 0);
    if (!next || *next == attempt.start) {
      host_.on_skip_fault(next ? MatchHost::SkipFault::kFirstRow : MatchHost::SkipFault::kNoSuchRow,
                          attempt.start);
      return true;
    }
    state.next_start = *next;
  }
  state.covered = std::max(state.covered, match.last.end);
  host_.on_match(attempt.start, match);
  ++state.matches;
  return true;
}

// All that it tried beyond the end of its match, if it has one, has failed.
void Matcher::note_dead_ends(const Attempt& attempt) {
  if (dead_.by_row.empty()) dead_.first = attempt.start;
  const Position end = attempt.start + std::ssize(dead_.tried);
  if (end - dead_.first > std::ssize(dead_.by_row)) dead_.by_row.resize(end - dead_.first);
  for (Position row = attempt.best ? attempt.best->end + 1 : attempt.start; row < end; ++row)
    dead_.by_row[row - dead_.first] |= dead_.tried[row - attempt.start];
}

}  // namespace weir::engine
