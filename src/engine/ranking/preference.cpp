#include "engine/ranking/preference.h"

namespace weir::engine {

std::optional<Preference> Preference::of_shape(std::string_view shape) {
  constexpr std::size_t kDeepest = 200;
  Preference result;
  std::vector<Part>& parts = result.parts_;
  std::vector<std::size_t> open;
  for (const char c : shape) {
    if ((open.empty() && !parts.empty()) || open.size() > kDeepest) return std::nullopt;
    if (c == '<' || c == '>') {
      parts.push_back({Part::Kind::kScore, result.scores(), parts.size() + 1});
      result.prefers_more_.push_back(c == '>');
    } else if (c == '(' || c == '[') {
      open.push_back(parts.size());
      parts.push_back({c == '(' ? Part::Kind::kPareto : Part::Kind::kPriority});
    } else {
      if (open.empty() || open.back() + 1 == parts.size() ||
          c != (parts[open.back()].kind == Part::Kind::kPareto ? ')' : ']')) {
        return std::nullopt;
      }
      parts[open.back()].end = parts.size();
      open.pop_back();
    }
  }
  if (parts.empty() || !open.empty()) return std::nullopt;
  result.width_ = result.scores();
  result.is_pareto_ = shape.find('[') == std::string_view::npos;
  return result;
}

std::vector<std::size_t> Preference::leading_scores() const {
  std::vector<bool> leads(parts_.size(), true);
  std::vector<std::size_t> scores;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const Part& part = parts_[i];
    if (part.kind == Part::Kind::kScore && leads[i]) scores.push_back(part.score);
    if (part.kind != Part::Kind::kPriority) continue;
    for (std::size_t later = parts_[i + 1].end; later < part.end; ++later) leads[later] = false;
  }
  return scores;
}

Verdict Preference::compare_values(std::size_t score, Word left, Word right) const {
  const int order = compare_values_(score, left, right);
  if (order == 0) return Verdict::kEqual;
  return (order > 0) == prefers_more_[score] ? Verdict::kBetter : Verdict::kWorse;
}

// Better and worse in different parts add up to neither.
Verdict Preference::compare(std::size_t part, const Score* left, const Score* right) const {
  const Part& whole = parts_[part];
  if (whole.kind == Part::Kind::kScore)
    return compare(whole.score, left[whole.score], right[whole.score]);
  unsigned verdict = 0;
  for (std::size_t i = part + 1; i < whole.end; i = parts_[i].end) {
    verdict |= static_cast<unsigned>(compare(i, left, right));
    if (verdict != 0 && whole.kind == Part::Kind::kPriority) break;
  }
  return static_cast<Verdict>(verdict);
}

bool Preference::sorts_before(const Score* left, const Score* right) const {
  for (std::size_t i = 0; i < width_; ++i) {
    const Verdict verdict = compare(i, left[i], right[i]);
    if (verdict != Verdict::kEqual) return verdict == Verdict::kBetter;
  }
  return false;
}

}  // namespace weir::engine
