// The rows of one group that a preference can still show, given the rows that are there.
//
// Rows with equal scores are one *class*. Without TOP, the *band* is the classes that none beats,
// and all of it is shown. With TOP k it is those that fewer than k classes beat, for no other can
// be among the first k rows. All that beats a class of the band is in the band, so a new row is
// compared with the band alone.
//
// A row that the band does not hold is the caller's to keep. After a row has left, the band lacks
// those that it had beaten until the caller offers them again.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "engine/ranking/score_index.h"
#include "engine/time.h"

namespace weir::engine {

// What the groups of one query share.
struct PreferenceRules {
  Preference preference;
  std::vector<Layout> layouts;  // of each score's value
  std::optional<std::int64_t> top = std::nullopt;
  bool rows_stay = true;
  bool arrivals_rise = false;
};

struct Candidate {
  std::string image;
  std::int64_t arrival = 0;  // with TOP, the earlier comes first, and then the lesser image
  std::int64_t leaves = kNever;
  mutable std::uint64_t place = 0;  // the caller's
  mutable bool is_shown = false;

  bool operator<(const Candidate& other) const {
    return arrival != other.arrival ? arrival < other.arrival : image < other.image;
  }
};

class BestRows {
 public:
  // Gets a row that the band has let go. `may_return` is false if it has left, or if what beats it
  // will be there as long as it is.
  using LetGo = std::function<void(Candidate&& row, bool may_return)>;
  using Visit = std::function<void(const Candidate&)>;

  explicit BestRows(const PreferenceRules& rules) : rules_(rules) {}

  // Where a row with these scores belongs. It is good until the next call of any method.
  struct Standing {
    bool is_beaten = false;
    std::size_t equals = kNone;
    std::int64_t beaten_by = 0;

    [[nodiscard]] bool has_equals() const { return equals != kNone; }
  };
  // Of two rows that are `settled`, neither beats the other, so they are not compared.
  Standing standing_of(const Score* scores, bool is_settled = false);

  // For one that is not beaten.
  void add(Standing standing, const Score* scores, Candidate row, const LetGo& let_go,
           bool is_settled = false);

  // Whether a row that leaves then is beaten for all of its time, by rows of the band.
  [[nodiscard]] bool outlasts(const Score* scores, std::int64_t leaves) const;

  // Returns false if the band has no such row.
  bool remove(const Score* scores, const Candidate& row, const LetGo& let_go);
  void expire(std::int64_t below, const LetGo& let_go);

  // Whether, since the last call, a class has left that may have been keeping a row out.
  bool take_vacancy();

  // Visits the rows that have been added since the last report and are still there.
  void each_fresh(const Visit& visit) const;

  // Brings `is_shown` up to date, and visits the rows for which it changes, the best first.
  void report(const Visit& visit);

  // After report(); the best first, and then the earlier.
  void each_shown(const Visit& visit) const;

  [[nodiscard]] bool empty() const { return classes_.empty(); }
  [[nodiscard]] std::int64_t earliest_leaving() const;
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t kNone = ~std::size_t{0};
  using Rows = std::multiset<Candidate>;

  struct Class {
    std::vector<std::string> values;  // what its scores point to
    Rows rows;
    Rows fresh;
    std::size_t place = 0;  // in `classes_`
    std::uint64_t wins = 0;
    std::int64_t beaten_by = 0;
    std::int64_t earliest = kNever;  // none of its rows leaves before
    std::int64_t latest = kDawn;     // for rows that leave by time, when its last does
    std::size_t shown = 0;           // with TOP
  };

  [[nodiscard]] std::size_t width() const { return rules_.layouts.size(); }
  [[nodiscard]] const Score* scores_of(std::size_t i) const { return &scores_[i * width()]; }
  [[nodiscard]] std::int64_t depth() const { return rules_.top.value_or(1); }

  // Calls `visit(place)` on at least the classes that are as wanted, while it returns true.
  template <typename VisitClass>
  void each_rival(ScoreIndex::Wanted wanted, const Score* scores, bool is_settled,
                  VisitClass visit) const;

  [[nodiscard]] bool is_full(const Class& of) const;
  std::size_t add_class(const Score* scores, std::int64_t beaten_by, bool is_settled);
  void beat_others(const Score* scores, std::int64_t leaves, bool is_settled, const LetGo& let_go);
  void swap(std::size_t one, std::size_t other);
  std::unique_ptr<Class> take_class(std::size_t i);
  void vacate(std::size_t i);
  void release(Class& of, Rows& rows, Rows::iterator row, bool may_return, const LetGo& let_go);
  [[nodiscard]] std::vector<std::size_t> levels() const;
  void report_top(const Visit& visit);

  const PreferenceRules& rules_;
  std::vector<Score> scores_;  // by class, side by side
  std::vector<std::unique_ptr<Class>> classes_;
  std::size_t unsettled_ = 0;  // they come first
  std::size_t bytes_ = 0;
  std::unique_ptr<ScoreIndex> index_;
  std::size_t long_searches_ = 0;

  // Those that have left since take_vacancy().
  std::vector<Score> gone_scores_;
  std::vector<std::unique_ptr<Class>> gone_;
};

}  // namespace weir::engine
