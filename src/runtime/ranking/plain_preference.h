// A preference over rows that come one at a time and stay, all in memory: what a plain SELECT,
// SELECT STREAM and the table constraint share.
#pragma once

#include <deque>

#include "pg/key_table.h"
#include "runtime/functions/plain_operator.h"
#include "runtime/ranking/scores.h"

namespace weir::runtime {

// Its inputs are the scores, the keys, and what is kept of a row.
class PlainPreference {
 public:
  // What it needs of the server's goes in the current memory context.
  PlainPreference(const char* shape, std::span<const pg::ValueType> inputs, std::size_t keys,
                  std::size_t kept);

  [[nodiscard]] engine::PreferenceRules& rules() { return scores_.rules; }

  // That of the row's keys, among groups().
  std::size_t group_of(Values inputs);
  std::deque<engine::BestRows>& groups() { return groups_; }

  // Returns false if the row is beaten. `let_go` gets those that it beats.
  bool offer(engine::BestRows& band, Values inputs, int64 arrival,
             const engine::BestRows::LetGo& let_go, bool is_settled = false);

  // Until the next call.
  Values kept_of(const engine::Candidate& row);

 private:
  PlainImages score_types_;
  PlainImages keys_;
  PlainImages kept_;
  Scores scores_;
  std::vector<engine::Score> row_scores_;
  std::optional<pg::KeyTable> key_table_;
  std::deque<engine::BestRows> groups_;
  engine::Arena arena_;
};

}  // namespace weir::runtime
