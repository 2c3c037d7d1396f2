#include "engine/patterns/automaton.h"

#include <algorithm>
#include <unordered_set>

namespace weir::engine {
namespace {

using Kind = PatternStep::Kind;

// A way through the steps that has taken no row yet.
struct Path {
  Automaton::Point at = 0;
  std::uint32_t rounds = 0;  // of the loops around it, those that it has begun itself
  bool is_after_arrow = false;

  [[nodiscard]] std::uint64_t key() const {
    return std::uint64_t{at} << 32U | rounds << 1U | (is_after_arrow ? 1U : 0U);
  }
};

}  // namespace

Automaton::Automaton(std::vector<PatternStep> steps)
    : steps_(std::move(steps)), inner_(steps_.size()) {}

bool Automaton::has(Kind kind) const {
  return std::ranges::count(steps_, kind, &PatternStep::kind) > 0;
}

const Automaton::Choices& Automaton::find_choices(Point point, bool at_start, bool at_end) {
  const std::uint64_t key = std::uint64_t{point} << 2U | (at_start ? 2U : 0U) | (at_end ? 1U : 0U);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;

  Choices found;
  std::unordered_set<std::uint64_t> seen;
  // Depth first, which is the order of preference.
  for (std::vector<Path> paths{{point}}; !paths.empty();) {
    Path path = paths.back();
    paths.pop_back();
    if (!seen.insert(path.key()).second) continue;
    const PatternStep& step = steps_[path.at++];
    const Path other{step.target, path.rounds, path.is_after_arrow};
    switch (step.kind) {
      case Kind::kRow:
      case Kind::kAbsence:
      case Kind::kAccept:
        found.accepts |= step.kind == Kind::kAccept;
        found.live += found.accepts ? 0 : 1;
        found.may_wait |= !found.accepts && path.is_after_arrow;
        found.all.push_back(
            {step, step.kind == Kind::kRow ? path.at : path.at - 1, path.is_after_arrow});
        break;
      case Kind::kFork:
        paths.insert(paths.end(), {other, path});
        break;
      case Kind::kLazyFork:
        paths.insert(paths.end(), {path, other});
        break;
      case Kind::kJump:
        paths.push_back(other);
        break;
      case Kind::kArrow:
        paths.push_back({path.at, path.rounds, true});
        break;
      case Kind::kAtStart:
      case Kind::kAtEnd:
        if (step.kind == Kind::kAtStart ? at_start : at_end) paths.push_back(path);
        break;
      case Kind::kBeginRound:
        paths.push_back({path.at, path.rounds + 1, path.is_after_arrow});
        break;
      case Kind::kEndRound:
        paths.push_back(path.rounds == 0 ? path
                                         : Path{other.at, path.rounds - 1, path.is_after_arrow});
        break;
    }
  }
  if (total_ + found.all.size() > kMaxChoices)
    throw PatternTooLarge(PatternTooLarge::Limit::kChoices);
  total_ += found.all.size();
  const Choices& kept = known_[key] = std::move(found);
  if (!at_start && !at_end) inner_[point] = &kept;
  return kept;
}

}  // namespace weir::engine
