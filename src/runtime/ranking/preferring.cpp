// PREFERRING in a continuous query. A batch changes its groups in memory, and a flush writes those
// and passes on the net change.

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "engine/selection.h"
#include "plan/closing.h"
#include "runtime/feed.h"
#include "runtime/operators.h"
#include "runtime/ranking/preference_groups.h"
#include "runtime/windows/partitions.h"

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::Row;

Description description_of(const plan::Preferring& preferring) {
  std::string state =
      preferring.top ? "the rows that can be among the first " + std::to_string(*preferring.top)
                     : "the best rows";
  if (preferring.leaves >= 0) state += ", and beaten ones that outlast what beats them";
  if (preferring.input_retracts) state = "every row";
  if (!preferring.partition.empty()) state += " of each group";
  if (preferring.closes >= 0) state += ", until its window closes";
  return {"preferring", {}, state};
}

class Preferring final : public Relay {
 public:
  Preferring(const plan::Preferring& preferring, const plan::Stage& stage, Operator& next,
             Context& context)
      : Relay(context, {}, next),
        plan_(preferring),
        draws_arrivals_(stage.fills != nullptr),
        rows_(preferring, stage, context),
        table_(context.storage, preferring.table),
        partitions_(preferring.partitioning, PreferenceGroup::kCounts, context) {
    description_ = description_of(preferring);
    description_.fallbacks = rows_.scores.fallbacks();
    for (const pg::KeyType& type : context.layout->partitions[preferring.partitioning].key_types)
      note_key(type);
  }

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    if (plan_.top == 0) return;
    if (draws_arrivals_) batch.columns[plan_.arrival] = new_row_ids(batch, arena);
    const std::span<engine::Column> columns = rows_.columns_of(batch, arena);
    const int64 horizon = expired_below();
    engine::Selection rows = batch.selection;
    if (plan_.leaves >= 0)
      rows = engine::keep_rows(rows, arena,
                               [&](Row row) { return rows_.leaves(columns, row) >= horizon; });
    if (rows.empty()) return;

    context_.touched = true;
    const Rows given{
        columns, rows_.scores.of(columns, rows, arena), rows_.scores.width(),
        partitions_.locate(some_columns(batch, plan_.partition.span(), arena), rows, arena)};
    rows = engine::keep_rows(rows, arena, [&](Row row) { return may_count(given, row, arena); });
    if (plan_.leaves >= 0) rows = without_outlasted(given, rows, arena);
    const std::string_view* images = rows_.images.write(columns, rows, arena);
    for (const Row row : rows) {
      pg::check_for_interrupts();
      if (plan_.closes >= 0)
        note_closing(given.partitions[row],
                     static_cast<int64>(batch.columns[plan_.closes].values[row]));
      apply(given, row, images[row], batch.weights == nullptr ? 1 : batch.weights[row], arena);
    }
    if (unsettled_bytes_ > state_memory_bytes() / 2) flush(arena);
    if (cached_bytes() > state_memory_bytes()) release_cache(arena);
  }

  void advance(engine::Time time, engine::Arena& arena) override {
    if (!has_deadlines()) return;
    settle_changed(arena);
    const auto settle_due = [&](std::span<const GroupId> due) {
      for (const GroupId number : due) {
        group_of(number, arena);
        plan_.closes >= 0 ? close(number, arena) : settle(number, arena);
        by_number_[number] = nullptr;
        if (cached_bytes() > state_memory_bytes()) forget_groups();
      }
    };
    by_number_.clear();
    partitions_.each_due(0, horizon().at(time), arena, settle_due);
    by_number_.clear();
    emit(arena);
  }

  engine::Alarm alarm() override {
    return has_deadlines() ? horizon().passing(partitions_.earliest(0)) : engine::Alarm{};
  }

  void flush(engine::Arena& arena) override {
    settle_changed(arena);
    partitions_.flush(arena);
    by_number_.clear();
    emit(arena);
  }

  void discard() override {
    forget_groups();
    partitions_.discard();
    changed_.clear();
    output_.clear();
    output_bytes_ = unsettled_bytes_ = 0;
  }

  [[nodiscard]] std::size_t cached_bytes() const override {
    return partitions_.bytes() + group_bytes_ + unsettled_bytes_;
  }

 private:
  static constexpr std::size_t kRowBytes = 128;
  static constexpr std::size_t kMostOutputBytes = std::size_t{1} << 20U;

  // A batch's.
  struct Rows {
    std::span<const engine::Column> columns;
    const engine::Score* scores;
    std::size_t width;
    const GroupId* partitions;

    [[nodiscard]] const engine::Score* scores_of(Row row) const { return scores + row * width; }
  };

  struct Entry {
    Entry(int64 id, Preferring& owner) : group(id, owner.rows_, owner.table_, owner.show_) {}

    PreferenceGroup group;
    std::size_t bytes = 0;  // as counted
    bool has_changed = false;
  };

  [[nodiscard]] bool has_deadlines() const { return plan_.closes >= 0 || plan_.leaves >= 0; }
  [[nodiscard]] engine::Horizon horizon() const {
    return plan_.closes >= 0 ? plan::kClosed : plan_.horizon;
  }
  [[nodiscard]] int64 expired_below() const {
    return plan_.leaves < 0 ? engine::kDawn : plan_.horizon.at(now());
  }

  Entry& group_of(GroupId number, engine::Arena& arena) {
    if (number < by_number_.size() && by_number_[number] != nullptr) return *by_number_[number];
    const bool is_stored = partitions_.has_id(number);
    const int64 id = partitions_.id(number);
    const auto [place, is_new] = groups_.try_emplace(id, id, *this);
    Entry& entry = place->second;
    if (is_new && is_stored) entry.group.load(arena);
    if (is_new) count_bytes(entry);
    by_number_.resize(std::max<std::size_t>(by_number_.size(), number + 1));
    return *(by_number_[number] = &entry);
  }

  void count_bytes(Entry& entry) {
    group_bytes_ -= std::exchange(entry.bytes, entry.group.bytes());
    group_bytes_ += entry.bytes;
  }

  void forget_groups() {
    groups_.clear();
    std::ranges::fill(by_number_, nullptr);
    group_bytes_ = 0;
  }

  // Most rows are beaten for good by what was there before their batch, and need no image.
  bool may_count(const Rows& rows, Row row, engine::Arena& arena) {
    engine::BestRows& band = group_of(rows.partitions[row], arena).group.band();
    return !rows_.scores.rules.rows_stay || !band.standing_of(rows.scores_of(row)).is_beaten;
  }

  engine::Selection without_outlasted(const Rows& given, engine::Selection rows,
                                      engine::Arena& arena) {
    const std::span order(arena.allocate<Row>(rows.size()), rows.size());
    std::ranges::reverse_copy(rows, order.begin());
    const auto key = [&](Row row) {
      return std::pair(given.partitions[row], ~rows_.leaves(given.columns, row));
    };
    if (!std::ranges::is_sorted(order, {}, key)) std::ranges::stable_sort(order, {}, key);
    auto* is_outlasted = arena.filled<bool>(rows.back() + 1, false);
    for (std::size_t begin = 0, end = 0; begin < order.size(); begin = end) {
      while (end < order.size() && given.partitions[order[end]] == given.partitions[order[begin]])
        ++end;
      if (end == begin + 1) continue;
      Outlasting later(rows_.scores.rules);
      for (const Row row : order.subspan(begin, end - begin))
        is_outlasted[row] = later.is_outlasted(given.scores_of(row));
    }
    return engine::keep_rows(rows, arena, [&](Row row) { return !is_outlasted[row]; });
  }

  void note_closing(GroupId number, int64 time) {
    int64& closes = partitions_.deadline(number, 0);
    closes = closes == engine::kNever ? time : std::max(closes, time);
  }

  void apply(const Rows& rows, Row row, std::string_view image, engine::Weight weight,
             engine::Arena& arena) {
    const GroupId& number = rows.partitions[row];
    Entry& entry = group_of(number, arena);
    const engine::Score* scores = rows.scores_of(row);
    for (; weight < 0; ++weight)
      entry.group.remove(scores, rows_.candidate(rows.columns, row, image));
    for (; weight > 0; --weight) {
      const engine::BestRows::Standing standing = entry.group.band().standing_of(scores);
      if (standing.is_beaten && rows_.scores.rules.rows_stay) return;
      entry.group.add(standing, scores, rows_.candidate(rows.columns, row, image));
      unsettled_bytes_ += kRowBytes + image.size();
    }
    if (std::exchange(entry.has_changed, true)) return;
    changed_.push_back(number);
    partitions_.change(&number, engine::all_rows(1));
  }

  void settle_changed(engine::Arena& arena) {
    for (const GroupId number : std::exchange(changed_, {})) settle(number, arena);
    unsettled_bytes_ = 0;
  }

  void settle(GroupId number, engine::Arena& arena) {
    Entry& entry = *by_number_[number];
    entry.has_changed = false;
    entry.group.settle(expired_below(), partitions_.state(number), arena);
    count_bytes(entry);
    if (plan_.leaves >= 0) partitions_.deadline(number, 0) = entry.group.band().earliest_leaving();
    if (entry.group.band().empty()) remove_group(number);
    if (output_bytes_ > kMostOutputBytes) emit(arena);
  }

  void close(GroupId number, engine::Arena& arena) {
    PreferenceGroup& group = by_number_[number]->group;
    group.band().each_shown([&](const engine::Candidate& row) { put_out(row, 1); });
    group.erase();
    remove_group(number);
    if (output_bytes_ > kMostOutputBytes) emit(arena);
  }

  void remove_group(GroupId number) {
    group_bytes_ -= std::exchange(by_number_[number], nullptr)->bytes;
    groups_.erase(partitions_.id(number));
    partitions_.erase(number);
  }

  void put_out(const engine::Candidate& row, engine::Weight weight) {
    output_.emplace_back(row.image, weight);
    output_bytes_ += kRowBytes + row.image.size();
  }

  void emit(engine::Arena& arena) {
    const auto output = std::exchange(output_, {});
    output_bytes_ = 0;
    const engine::Arena::Mark mark = arena.mark();
    for (std::size_t done = 0; done < output.size(); done += engine::kBatchRows) {
      const std::size_t count = std::min<std::size_t>(output.size() - done, engine::kBatchRows);
      const std::span images(arena.allocate<std::string_view>(count), count);
      auto* weights = arena.allocate<engine::Weight>(count);
      for (std::size_t i = 0; i < count; ++i) std::tie(images[i], weights[i]) = output[done + i];
      engine::Batch batch = rows_.batch_of(images, arena);
      if (std::count(weights, weights + count, -1) > 0) batch.weights = weights;
      pass_on(next_, batch, context_, arena);
      arena.rewind(mark);
    }
  }

  const plan::Preferring& plan_;
  bool draws_arrivals_;
  PreferenceRows rows_;
  CandidateTable table_;
  Partitions partitions_;
  PreferenceGroup::Show show_ = [this](const engine::Candidate& row, engine::Weight weight) {
    if (plan_.closes < 0) put_out(row, weight);
  };

  std::unordered_map<int64, Entry> groups_;  // by ID
  std::vector<Entry*> by_number_;            // until the partitions are flushed
  std::vector<GroupId> changed_;
  std::size_t group_bytes_ = 0;
  std::size_t unsettled_bytes_ = 0;
  std::vector<std::pair<std::string, engine::Weight>> output_;
  std::size_t output_bytes_ = 0;
};

}  // namespace

OperatorPtr make_operator(const plan::Preferring& preferring, const plan::Stage& stage,
                          Operator& next, Context& context) {
  return std::make_unique<Preferring>(preferring, stage, next, context);
}

}  // namespace weir::runtime
