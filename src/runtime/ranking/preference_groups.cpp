#include "runtime/ranking/preference_groups.h"

#include <algorithm>
#include <utility>

namespace weir::runtime {
namespace {

using engine::Candidate;

constexpr int64 kFewRows = 64;
constexpr std::size_t kRowBytes = 128;  // beside the image

std::vector<int> image_columns(const plan::Preferring& preferring, const plan::Stage& stage) {
  std::vector<int> columns(preferring.scores.begin(), preferring.scores.end());
  for (const int column : {preferring.leaves, preferring.arrival}) {
    if (column >= 0) columns.push_back(column);
  }
  return with_carried(std::move(columns), stage);
}

}  // namespace

PreferenceRows::PreferenceRows(const plan::Preferring& preferring, const plan::Stage& stage,
                               const Context& context)
    : preferring(preferring),
      plan_(*context.plan),
      columns_(image_columns(preferring, stage)),
      types_(types_of(columns_, plan_)),
      images(types_),
      scores(preferring.shape, std::span(types_).first(preferring.scores.size()),
             context.memory.get()) {
  scores.rules.top = preferring.top;
  scores.rules.arrivals_rise = stage.fills != nullptr;
  scores.rules.rows_stay = !preferring.input_retracts && preferring.leaves < 0;
}

std::span<engine::Column> PreferenceRows::columns_of(const engine::Batch& batch,
                                                     engine::Arena& arena) const {
  return some_columns(batch, columns_, arena);
}

Candidate PreferenceRows::candidate(std::span<const engine::Column> columns, engine::Row row,
                                    std::string_view image) const {
  const std::size_t arrival = scores.width() + (preferring.leaves >= 0 ? 1 : 0);
  return {std::string(image),
          preferring.arrival < 0 ? 0 : static_cast<int64>(columns[arrival].values[row]),
          leaves(columns, row)};
}

const engine::Score* PreferenceRows::complete(std::span<Candidate> rows,
                                              engine::Arena& arena) const {
  const std::span stored(arena.allocate<std::string_view>(rows.size()), rows.size());
  std::ranges::transform(rows, stored.begin(),
                         [](const Candidate& row) { return std::string_view(row.image); });
  const std::span<engine::Column> columns = images.read(stored, arena);
  for (engine::Row row = 0; row < rows.size(); ++row) {
    const Candidate times = candidate(columns, row, {});
    rows[row].arrival = times.arrival;
    rows[row].leaves = times.leaves;
  }
  return scores.of(columns, engine::all_rows(rows.size()), arena);
}

engine::Batch PreferenceRows::batch_of(std::span<const std::string_view> rows,
                                       engine::Arena& arena) const {
  const auto count = static_cast<engine::Row>(rows.size());
  const engine::Batch batch{count, blank_columns(plan_, arena), engine::all_rows(count)};
  const std::span<engine::Column> stored = images.read(rows, arena);
  for (std::size_t i = 0; i < columns_.size(); ++i) batch.columns[columns_[i]] = stored[i];
  return batch;
}

bool Outlasting::is_outlasted(const engine::Score* scores) {
  const engine::BestRows::Standing standing = later_.standing_of(scores);
  if (!standing.is_beaten && !standing.has_equals())
    later_.add(standing, scores, {}, [](Candidate&&, bool) {});
  return standing.is_beaten;
}

PreferenceGroup::PreferenceGroup(int64 id, const PreferenceRows& rows, CandidateTable& table,
                                 const Show& show)
    : id_(id),
      rows_(rows),
      table_(table),
      show_(show),
      band_(rows.scores.rules),
      let_go_([this](Candidate&& row, bool may_return) { let_go(std::move(row), may_return); }) {}

void PreferenceGroup::load(engine::Arena& arena) {
  constexpr const char* kDamage = "a preference's best rows beat each other";
  const engine::BestRows::LetGo refuse = [](Candidate&&, bool) {
    throw engine::CorruptData(kDamage);
  };
  table_.read({id_, Part::kBand}, [&](std::span<Candidate> stored) {
    const engine::Arena::Mark mark = arena.mark();
    const engine::Score* scores = rows_.complete(stored, arena);
    for (Candidate& row : stored) {
      pg::check_for_interrupts();
      const engine::BestRows::Standing standing = band_.standing_of(scores);
      if (standing.is_beaten) throw engine::CorruptData(kDamage);
      band_.add(standing, scores, std::move(row), refuse);
      scores += rows_.scores.width();
    }
    arena.rewind(mark);
  });
  band_.report([](const Candidate&) {});
}

void PreferenceGroup::add(engine::BestRows::Standing standing, const engine::Score* scores,
                          Candidate row) {
  if (standing.is_beaten) return reserve(std::move(row));
  band_.add(standing, scores, std::move(row), let_go_);
}

void PreferenceGroup::remove(const engine::Score* scores, const Candidate& row) {
  if (band_.remove(scores, row, let_go_)) return;
  if (const auto found = unwritten_.find(row); found != unwritten_.end()) {
    unwritten_.erase(found);
  } else if (table_.erase_one({id_, Part::kReserve}, row.image)) {
    --reserve_growth_;
  } else {
    throw engine::CorruptData("a row has left a preference that it never came to");
  }
}

void PreferenceGroup::let_go(Candidate&& row, bool may_return) {
  if (std::exchange(row.is_shown, false)) show_(row, -1);
  if (may_return && (row.place & CandidateTable::kInReserve) != 0) return;
  discard(row);
  if (may_return) reserve(std::move(row));
}

void PreferenceGroup::discard(const Candidate& row) {
  if ((row.place & CandidateTable::kInReserve) != 0) --reserve_growth_;
  if (row.place != CandidateTable::kNowhere)
    obsolete_.push_back(std::exchange(row.place, CandidateTable::kNowhere));
}

void PreferenceGroup::reserve(Candidate&& row) {
  unwritten_bytes_ += kRowBytes + row.image.size();
  unwritten_.insert(unwritten_.end(), std::move(row));
}

void PreferenceGroup::write_reserve(int64 horizon) {
  std::vector<const Candidate*> rows;
  for (const Candidate& row : unwritten_) {
    if (row.leaves >= horizon) rows.push_back(&row);
  }
  table_.write({id_, Part::kReserve}, rows);
  reserve_growth_ += std::ssize(rows);
  unwritten_.clear();
  unwritten_bytes_ = 0;
}

// A row that the band takes stays stored where it is, for a later one may yet beat it.
void PreferenceGroup::go_through_reserve(int64 horizon, engine::Arena& arena) {
  Outlasting later(rows_.scores.rules);
  table_.read({id_, Part::kReserve}, [&](std::span<Candidate> stored) {
    const engine::Arena::Mark mark = arena.mark();
    const engine::Score* scores = rows_.complete(stored, arena);
    for (Candidate& row : stored) {
      pg::check_for_interrupts();
      const engine::Score* own = std::exchange(scores, scores + rows_.scores.width());
      if (row.leaves != engine::kNever &&
          (row.leaves < horizon || later.is_outlasted(own) || band_.outlasts(own, row.leaves))) {
        discard(row);
      } else if (const auto standing = band_.standing_of(own); !standing.is_beaten) {
        band_.add(standing, own, std::move(row), let_go_);
      }
    }
    arena.rewind(mark);
  });
}

void PreferenceGroup::settle(int64 horizon, std::span<int64> counts, engine::Arena& arena) {
  band_.expire(horizon, let_go_);
  write_reserve(horizon);
  const int64 reserved = counts[kReserved] + reserve_growth_;
  const bool has_doubled =
      rows_.preferring.leaves >= 0 && reserved > 2 * counts[kReservedWhenPruned] + kFewRows;
  const bool goes_through = (band_.take_vacancy() || has_doubled) && reserved > 0;
  if (goes_through) {
    go_through_reserve(horizon, arena);
    write_reserve(horizon);
  }

  std::vector<const Candidate*> fresh;
  band_.each_fresh([&](const Candidate& row) {
    discard(row);
    fresh.push_back(&row);
  });
  table_.erase(std::exchange(obsolete_, {}));
  table_.write({id_, Part::kBand}, fresh);
  counts[kReserved] += std::exchange(reserve_growth_, 0);
  if (goes_through) counts[kReservedWhenPruned] = counts[kReserved];
  band_.report([&](const Candidate& row) { show_(row, row.is_shown ? 1 : -1); });
}

void PreferenceGroup::erase() {
  table_.erase_all({id_, Part::kBand});
  if (!rows_.scores.rules.rows_stay) table_.erase_all({id_, Part::kReserve});
}

}  // namespace weir::runtime
