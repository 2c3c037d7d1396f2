#include "engine/ranking/best_rows.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "engine/value_bytes.h"

namespace weir::engine {
namespace {

// Roughly, with the allocator's share.
constexpr std::size_t kRowBytes = 128;
constexpr std::size_t kClassBytes = 320;

// An index pays for more classes than this, once they have been searched more often.
constexpr std::size_t kFewClasses = 256;
constexpr std::size_t kFewSearches = 32;

// With its header, if it has one.
std::string_view whole_value(Layout layout, Word value) {
  const std::string_view bytes = value_bytes(layout, value);
  return {to_pointer(value), bytes.data() + bytes.size()};
}

void visit_in_order(std::vector<const Candidate*>& rows, const BestRows::Visit& visit) {
  std::ranges::sort(rows,
                    [](const Candidate* left, const Candidate* right) { return *left < *right; });
  for (const Candidate* row : rows) visit(*row);
}

}  // namespace

template <typename VisitClass>
void BestRows::each_rival(ScoreIndex::Wanted wanted, const Score* scores, bool is_settled,
                          VisitClass visit) const {
  const std::size_t end = is_settled ? unsettled_ : classes_.size();
  if (index_ && end > kFewClasses) {
    return index_->search(wanted, scores, [&](ScoreIndex::Item item) {
      return visit(static_cast<const Class*>(item)->place);
    });
  }
  for (std::size_t i = 0; i < end && visit(i);) ++i;
}

BestRows::Standing BestRows::standing_of(const Score* scores, bool is_settled) {
  const std::int64_t most = depth();
  if (most == 1 && unsettled_ > 0 &&
      rules_.preference.compare(scores_of(0), scores) == Verdict::kBetter) {
    ++classes_[0]->wins;
    return {true};
  }
  if (!index_ && (is_settled ? unsettled_ : classes_.size()) > kFewClasses &&
      ++long_searches_ > kFewSearches) {
    index_ = std::make_unique<ScoreIndex>(rules_.preference);
    for (std::size_t i = 0; i < classes_.size(); ++i)
      index_->insert(scores_of(i), classes_[i].get());
  }
  Standing standing;
  each_rival(ScoreIndex::Wanted::kNoWorse, scores, is_settled, [&](std::size_t i) {
    const Verdict verdict = rules_.preference.compare(scores_of(i), scores);
    if (verdict == Verdict::kEqual) {
      standing = {rules_.arrivals_rise && is_full(*classes_[i]), i};
      return false;
    }
    if (verdict != Verdict::kBetter || ++standing.beaten_by < most) return true;
    // Those that beat many move to the front.
    if (i > 0 && i < unsettled_ && ++classes_[i]->wins > classes_[i / 2]->wins) swap(i, i / 2);
    standing.is_beaten = true;
    return false;
  });
  return standing;
}

// Whether it has all the rows that TOP can ever show of it.
bool BestRows::is_full(const Class& of) const {
  return rules_.top && rules_.rows_stay &&
         std::cmp_greater_equal(of.rows.size() + of.fresh.size(), *rules_.top);
}

void BestRows::add(Standing standing, const Score* scores, Candidate row, const LetGo& let_go,
                   bool is_settled) {
  if (standing.equals == kNone) {
    beat_others(scores, row.leaves, is_settled, let_go);
    standing.equals = add_class(scores, standing.beaten_by, is_settled);
  }
  Class& own = *classes_[standing.equals];
  own.earliest = std::min(own.earliest, row.leaves);
  if (row.leaves != kNever) own.latest = std::max(own.latest, row.leaves);
  bytes_ += kRowBytes + row.image.size();
  const bool was_full = is_full(own);
  own.fresh.insert(own.fresh.end(), std::move(row));
  if (!was_full) return;
  Rows& later = own.rows.empty() || *own.rows.rbegin() < *own.fresh.rbegin() ? own.fresh : own.rows;
  release(own, later, std::prev(later.end()), false, let_go);
}

void BestRows::beat_others(const Score* scores, std::int64_t leaves, bool is_settled,
                           const LetGo& let_go) {
  std::vector<const Class*> losers;
  each_rival(ScoreIndex::Wanted::kNoBetter, scores, is_settled, [&](std::size_t i) {
    if (rules_.preference.compare(scores, scores_of(i)) == Verdict::kBetter &&
        ++classes_[i]->beaten_by >= depth())
      losers.push_back(classes_[i].get());
    return true;
  });
  for (const Class* loser : losers) {
    // All that it beats goes too, so no count has to be lowered.
    const std::unique_ptr<Class> beaten = take_class(loser->place);
    for (Rows* rows : {&beaten->rows, &beaten->fresh}) {
      while (!rows->empty()) {
        const bool is_outlasted =
            !rules_.top && leaves != kNever && rows->begin()->leaves <= leaves;
        release(*beaten, *rows, rows->begin(), !rules_.rows_stay && !is_outlasted, let_go);
      }
    }
  }
}

std::size_t BestRows::add_class(const Score* scores, std::int64_t beaten_by, bool is_settled) {
  Class& added = *classes_.emplace_back(std::make_unique<Class>());
  added.place = classes_.size() - 1;
  added.beaten_by = beaten_by;
  if (index_) index_->insert(scores, &added);
  for (std::size_t i = 0; i < width(); ++i) {
    Score& score = scores_.emplace_back(scores[i]);
    if (rules_.layouts[i].kind == Layout::Kind::kWord || score.rank == kNullScore.rank) continue;
    added.values.reserve(width());
    const std::string& copy =
        added.values.emplace_back(whole_value(rules_.layouts[i], score.value));
    score.value = to_word(copy.data());
  }
  bytes_ += kClassBytes + width() * sizeof(Score);
  if (is_settled) return classes_.size() - 1;
  swap(unsettled_, classes_.size() - 1);
  return unsettled_++;
}

void BestRows::swap(std::size_t one, std::size_t other) {
  if (one == other) return;
  std::swap_ranges(&scores_[one * width()], &scores_[one * width()] + width(),
                   &scores_[other * width()]);
  std::swap(classes_[one], classes_[other]);
  std::swap(classes_[one]->place, classes_[other]->place);
}

// Only classes from `i` on move.
std::unique_ptr<BestRows::Class> BestRows::take_class(std::size_t i) {
  if (index_) index_->erase(scores_of(i), classes_[i].get());
  if (i < unsettled_) {
    swap(i, --unsettled_);
    i = unsettled_;
  }
  swap(i, classes_.size() - 1);
  std::unique_ptr<Class> taken = std::move(classes_.back());
  classes_.pop_back();
  scores_.resize(classes_.size() * width());
  bytes_ -= kClassBytes + width() * sizeof(Score);
  return taken;
}

void BestRows::release(Class& of, Rows& rows, Rows::iterator row, bool may_return,
                       const LetGo& let_go) {
  bytes_ -= kRowBytes + row->image.size();
  if (row->is_shown && rules_.top) --of.shown;
  let_go(std::move(rows.extract(row).value()), may_return);
}

// For a class that has no row left.
void BestRows::vacate(std::size_t i) {
  gone_scores_.insert(gone_scores_.end(), scores_of(i), scores_of(i) + width());
  gone_.push_back(take_class(i));
  const Score* scores = &gone_scores_[gone_scores_.size() - width()];
  if (!rules_.top) return;
  each_rival(ScoreIndex::Wanted::kNoBetter, scores, false, [&](std::size_t other) {
    if (rules_.preference.compare(scores, scores_of(other)) == Verdict::kBetter)
      --classes_[other]->beaten_by;
    return true;
  });
}

bool BestRows::outlasts(const Score* scores, std::int64_t leaves) const {
  std::int64_t count = 0;
  each_rival(ScoreIndex::Wanted::kNoWorse, scores, false, [&](std::size_t i) {
    if (classes_[i]->latest >= leaves &&
        rules_.preference.compare(scores_of(i), scores) == Verdict::kBetter)
      ++count;
    return count < depth();
  });
  return count >= depth();
}

bool BestRows::remove(const Score* scores, const Candidate& row, const LetGo& let_go) {
  const std::size_t i = standing_of(scores).equals;
  if (i == kNone) return false;
  Class& own = *classes_[i];
  for (Rows* rows : {&own.fresh, &own.rows}) {
    const auto found = rows->find(row);
    if (found == rows->end()) continue;
    release(own, *rows, found, false, let_go);
    if (own.rows.empty() && own.fresh.empty()) vacate(i);
    return true;
  }
  return false;
}

void BestRows::expire(std::int64_t below, const LetGo& let_go) {
  for (std::size_t i = classes_.size(); i-- > 0;) {
    Class& each = *classes_[i];
    if (each.earliest >= below) continue;
    each.earliest = kNever;
    for (Rows* rows : {&each.rows, &each.fresh}) {
      for (auto row = rows->begin(); row != rows->end();) {
        if (row->leaves < below) {
          release(each, *rows, row++, false, let_go);
        } else {
          each.earliest = std::min(each.earliest, row++->leaves);
        }
      }
    }
    if (each.rows.empty() && each.fresh.empty()) vacate(i);
  }
}

// Without TOP, a class that is no worse than the one that left keeps out all that it did.
bool BestRows::take_vacancy() {
  bool has_vacancy = rules_.top && !gone_.empty();
  for (std::size_t i = 0; i < gone_.size() && !has_vacancy; ++i) {
    const Standing standing = standing_of(&gone_scores_[i * width()]);
    has_vacancy = !standing.is_beaten && standing.equals == kNone;
  }
  gone_.clear();
  gone_scores_.clear();
  return has_vacancy;
}

std::int64_t BestRows::earliest_leaving() const {
  std::int64_t earliest = kNever;
  for (const auto& each : classes_) earliest = std::min(earliest, each->earliest);
  return earliest;
}

void BestRows::each_fresh(const Visit& visit) const {
  for (const auto& each : classes_) std::ranges::for_each(each->fresh, visit);
}

void BestRows::report(const Visit& visit) {
  if (rules_.top) return report_top(visit);
  std::vector<const Candidate*> fresh;
  each_fresh([&](const Candidate& row) {
    row.is_shown = true;
    fresh.push_back(&row);
  });
  for (const auto& each : classes_) each->rows.merge(each->fresh);
  visit_in_order(fresh, visit);
}

void BestRows::each_shown(const Visit& visit) const {
  const std::vector<std::size_t> level_of =
      rules_.top ? levels() : std::vector<std::size_t>(classes_.size());
  std::map<std::size_t, std::vector<const Candidate*>> shown;
  for (std::size_t i = 0; i < classes_.size(); ++i) {
    for (const Candidate& row : classes_[i]->rows) {
      if (row.is_shown) shown[level_of[i]].push_back(&row);
    }
  }
  for (auto& [level, rows] : shown) visit_in_order(rows, visit);
}

// By class: 0 for the best, 1 for the best of the rest, and so on.
std::vector<std::size_t> BestRows::levels() const {
  std::vector<std::size_t> order(classes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t left, std::size_t right) {
    return rules_.preference.sorts_before(scores_of(left), scores_of(right));
  });
  std::vector<std::size_t> levels(classes_.size());
  std::vector<std::vector<std::size_t>> members;
  for (const std::size_t i : order) {
    const auto beats_it = [&](const std::vector<std::size_t>& level) {
      return std::any_of(level.rbegin(), level.rend(), [&](std::size_t other) {
        return rules_.preference.compare(scores_of(other), scores_of(i)) == Verdict::kBetter;
      });
    };
    // What a class of one level beats, one of each better level beats too.
    if (classes_[i]->beaten_by > 0)
      levels[i] = std::partition_point(members.begin(), members.end(), beats_it) - members.begin();
    if (levels[i] == members.size()) members.emplace_back();
    members[levels[i]].push_back(i);
  }
  return levels;
}

void BestRows::report_top(const Visit& visit) {
  struct Entry {
    std::size_t level;
    const Candidate* row;
    Class* of;
  };
  const auto top = static_cast<std::size_t>(*rules_.top);
  const std::vector<std::size_t> level_of = levels();
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < classes_.size(); ++i) {
    Class& each = *classes_[i];
    each.rows.merge(each.fresh);
    std::size_t count = 0;
    std::size_t shown = 0;
    for (auto row = each.rows.begin();
         row != each.rows.end() && (count < top || shown < each.shown); ++row) {
      if (++count <= top || row->is_shown) entries.push_back({level_of[i], &*row, &each});
      shown += row->is_shown ? 1 : 0;
    }
  }
  std::ranges::stable_sort(entries, [](const Entry& left, const Entry& right) {
    return left.level != right.level ? left.level < right.level : *left.row < *right.row;
  });
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Entry& entry = entries[i];
    if (entry.row->is_shown == (i < top)) continue;
    entry.row->is_shown = i < top;
    i < top ? ++entry.of->shown : --entry.of->shown;
    visit(*entry.row);
  }
}

}  // namespace weir::engine
