#include "runtime/old_letters.h"

#include <algorithm>

#include "pg/transaction.h"

namespace weir::runtime {
namespace {

uint64 hash_of(stream::EventBatch& events, engine::Row row) {
  return std::hash<std::string>{}(events.stored_row(row)) + events.stream();
}

// The stream may have other columns by now.
uint64 hash_of(const Letter& letter) {
  stream::EventBatch events(letter.stream);
  events.add(letter.event);
  return hash_of(events, 0);
}

}  // namespace

template <typename Decide>
void OldLetters::sort(Oid query, Decide decide) {
  const std::function<LetterFate(const Letter&)> function = decide;
  pg::call([&] { pg::with_latest_snapshot([&] { sort_letters(query, query, function); }); });
}

OldLetters::OldLetters(Oid view, Policy policy, std::span<const Oid> streams)
    : view_(view), policy_(policy), streams_(streams.begin(), streams.end()) {
  if (policy == Policy::kReplace) return;
  sort(view, [&](const Letter& letter) {
    if (!letter.event.empty()) ++counts_[hash_of(letter)].letters;
    return LetterFate::kStays;
  });
}

bool OldLetters::withholds(stream::EventBatch& events, engine::Row row) {
  const auto found = counts_.find(hash_of(events, row));
  if (found == counts_.end() || found->second.matched == found->second.letters) return false;
  ++recent_.emplace_back(&found->second)->matched;
  return policy_ == Policy::kKeep;
}

void OldLetters::end_step(bool is_committed) {
  for (Count* count : recent_) count->matched -= is_committed ? 0 : 1;
  recent_.clear();
}

void OldLetters::settle(Oid query) {
  sort(view_, [&](const Letter& letter) {
    // A group is computed again, and fails again if it has to.
    if (policy_ == Policy::kReplace || letter.is_of_group ||
        std::ranges::count(streams_, letter.stream) == 0) {
      return LetterFate::kGoes;
    }
    const bool stays = policy_ == Policy::kKeep ||
                       (!letter.event.empty() && counts_[hash_of(letter)].matched-- <= 0);
    return stays ? LetterFate::kStays : LetterFate::kGoes;
  });
  counts_.clear();

  // An event that fails only now is in the inherited states, so a retry would count it twice.
  const std::function<LetterFate(const Letter&)> decide = [&](const Letter& letter) {
    if (policy_ != Policy::kKeep) return LetterFate::kStays;
    return letter.event.empty() ? LetterFate::kGoes : LetterFate::kStaysWithoutRetry;
  };
  pg::call([&] { pg::with_latest_snapshot([&] { sort_letters(query, view_, decide); }); });
}

}  // namespace weir::runtime
