// What a continuous PREFERRING keeps of each group: the band (engine/ranking/best_rows.h), which is
// also in memory once the group has been met, and the reserve, which is read only when the band has
// lost a row or when it is time to prune it.
#pragma once

#include "plan/preferring.h"
#include "runtime/operator.h"
#include "runtime/ranking/candidate_table.h"
#include "runtime/ranking/scores.h"
#include "runtime/row_image.h"

namespace weir::runtime {

// What the groups of one operator share. A row's image has its scores, then its `leaves` and
// `arrival` columns if there are such, and then the others that are read later.
class PreferenceRows {
 public:
  PreferenceRows(const plan::Preferring& preferring, const plan::Stage& stage,
                 const Context& context);

  // The columns that an image has, from a batch of the plan.
  std::span<engine::Column> columns_of(const engine::Batch& batch, engine::Arena& arena) const;
  engine::Candidate candidate(std::span<const engine::Column> columns, engine::Row row,
                              std::string_view image) const;
  [[nodiscard]] int64 leaves(std::span<const engine::Column> columns, engine::Row row) const {
    return preferring.leaves < 0 ? engine::kNever
                                 : static_cast<int64>(columns[scores.width()].values[row]);
  }

  // For rows that have only their images: sets the rest, and returns their scores.
  const engine::Score* complete(std::span<engine::Candidate> rows, engine::Arena& arena) const;

  engine::Batch batch_of(std::span<const std::string_view> rows, engine::Arena& arena) const;

  const plan::Preferring& preferring;

 private:
  const plan::Plan& plan_;
  std::vector<int> columns_;
  std::vector<pg::ValueType> types_;

 public:
  RowImages images;
  Scores scores;
};

// Tells which of some rows, that come by falling `leaves`, are beaten for all of their time.
class Outlasting {
 public:
  explicit Outlasting(const engine::PreferenceRules& rules) : later_(rules) {}
  bool is_outlasted(const engine::Score* scores);

 private:
  engine::BestRows later_;
};

class PreferenceGroup {
 public:
  // Kept with the group's key.
  enum Count { kReserved, kReservedWhenPruned, kCounts };

  // Gets the rows that are shown (+1) or no longer are (-1).
  using Show = std::function<void(const engine::Candidate&, engine::Weight)>;

  PreferenceGroup(int64 id, const PreferenceRows& rows, CandidateTable& table, const Show& show);
  PreferenceGroup(const PreferenceGroup&) = delete;
  PreferenceGroup& operator=(const PreferenceGroup&) = delete;

  void load(engine::Arena& arena);

  engine::BestRows& band() { return band_; }

  // A row that the band takes, or else one that may come back.
  void add(engine::BestRows::Standing standing, const engine::Score* scores, engine::Candidate row);
  void remove(const engine::Score* scores, const engine::Candidate& row);

  // Lets the rows go that leave before `horizon`, fills the band up, writes, and shows what has
  // changed.
  void settle(int64 horizon, std::span<int64> counts, engine::Arena& arena);

  // After settle(): deletes all.
  void erase();

  [[nodiscard]] std::size_t bytes() const {
    return sizeof *this + band_.bytes() + unwritten_bytes_;
  }

 private:
  using Part = CandidateTable::Part;

  void let_go(engine::Candidate&& row, bool may_return);
  void reserve(engine::Candidate&& row);
  void write_reserve(int64 horizon);
  void go_through_reserve(int64 horizon, engine::Arena& arena);
  void discard(const engine::Candidate& row);

  int64 id_;
  const PreferenceRows& rows_;
  CandidateTable& table_;
  const Show& show_;
  engine::BestRows band_;
  engine::BestRows::LetGo let_go_;

  // Since the last settle().
  std::multiset<engine::Candidate> unwritten_;  // for the reserve
  std::size_t unwritten_bytes_ = 0;
  std::vector<CandidateTable::Place> obsolete_;
  int64 reserve_growth_ = 0;
};

}  // namespace weir::runtime
