#include "runtime/joins/join_probe.h"

#include "engine/column_ops.h"
#include "engine/selection.h"
#include "runtime/feed.h"

namespace weir::runtime {
namespace {

using engine::JoinRun;
using engine::kBatchRows;
using engine::Row;
using engine::Word;

// Notes the rows for which a condition holds. As an operator, it can be fed.
class Test final : public Operator {
 public:
  Test(engine::Expression& condition, bool* holds, Context& context)
      : Operator(context, {}), condition_(condition), holds_(holds) {}

  void push(const engine::Batch& batch, engine::Arena& arena) override {
    for (const Row row : condition_.select(batch, batch.selection, arena)) holds_[row] = true;
  }

 private:
  engine::Expression& condition_;
  bool* holds_;
};

void deliver(const JoinProbe::Setting& setting, Operator& to, const engine::Batch& batch,
             engine::Arena& arena) {
  if (setting.join.is_one_sided) return to.push(batch, arena);
  pass_on(to, batch, setting.context, arena);
}

int64 time_at(const engine::Batch& batch, int column, Row row) {
  return static_cast<int64>(batch.columns[column].values[row]);
}

}  // namespace

JoinProbe::JoinProbe(const Setting& setting, JoinSide& own, JoinSide& other,
                     const engine::Batch& batch, engine::Arena& arena)
    : setting_(setting),
      join_(setting.join),
      own_(own),
      other_(other),
      batch_(batch),
      arena_(arena),
      needs_one_match_(!makes_pairs(join_) && own.stands_alone() && join_.due < 0 &&
                       (join_.is_one_sided || !other.planned().retracts)),
      matches_(arena.filled<int64>(batch.rows, 0)),
      is_shown_(arena.filled(batch.rows, false)),
      rows_(arena.allocate<Row>(kBatchRows)),
      runs_(arena.allocate<JoinStore::Run*>(kBatchRows)),
      places_(arena.allocate<std::uint32_t>(kBatchRows)),
      images_(arena.allocate<std::string_view>(kBatchRows)),
      output_{arena.allocate<Row>(kBatchRows), arena.allocate<engine::Weight>(kBatchRows),
              arena.allocate<std::uint8_t>(kBatchRows), arena.allocate<Word>(kBatchRows),
              arena.allocate<Word>(kBatchRows)} {}

const int64* JoinProbe::run(const JoinKeys::Numbers& keys, const bool* is_shown) {
  JoinStore::Reader reader = other_.store().reader();
  for (std::size_t next = 0; const Row row : batch_.selection) {
    const bool has_key = next < keys.rows.size() && keys.rows[next] == row;
    is_shown_[row] = !has_key || is_shown[row];
    if (has_key) {
      ++next;
      find_candidates(row, static_cast<int64>(keys.by_row[row]), reader);
    }
    if (own_.stands_alone()) add_candidate(row, nullptr, 0, other_.all_nulls());
  }
  reader.end();
  test_candidates();
  return matches_;
}

void JoinProbe::find_candidates(Row row, int64 key, JoinStore::Reader& reader) {
  int64 least = kLeastRank;
  int64 most = kGreatestRank;
  if (join_.due >= 0) {
    // Neither row of a pair has expired by the other's time.
    least = time_at(batch_, own_.planned().time, row);
    most = engine::add_time(time_at(batch_, own_.planned().expires, row), other_.planned().reach);
  }
  for (Fence position{least, kLeastRank};;) {
    JoinStore::Run* run = other_.store().find(key, position, reader);
    if (run == nullptr) return;
    const Fence fence = run->fence;
    const bool wants_more = scan_run(row, *run, least, most);
    if (other_.is_too_large()) {
      test_candidates();
      other_.release(arena_);
    }
    if (!wants_more || fence.first > most || fence == kLastFence) return;
    position = after(fence);
  }
}

// Returns false if later runs do not matter.
bool JoinProbe::scan_run(Row row, JoinStore::Run& run, int64 least, int64 most) {
  const bool skips_matched =
      !makes_pairs(join_) && other_.stands_alone() && !own_.planned().retracts;
  for (std::size_t place = run.rows.lower_bound(least); place < run.rows.end();) {
    const JoinRun::Entry entry = run.rows.at(place);
    if (entry.rank > most) return false;
    place = entry.end;
    if (skips_matched && run.rows.matches(entry) > 0) continue;
    add_candidate(row, &run, entry.begin, entry.row);
    if (needs_one_match_ && (setting_.residual == nullptr || matches_[row] > 0)) return false;
  }
  return true;
}

void JoinProbe::add_candidate(Row row, JoinStore::Run* run, std::size_t place,
                              std::string_view image) {
  rows_[count_] = row;
  runs_[count_] = run;
  places_[count_] = place;
  images_[count_] = image;
  bytes_ += image.size();
  if (++count_ == kBatchRows || bytes_ > kJoinBatchBytes) test_candidates();
}

void JoinProbe::test_candidates() {
  if (count_ == 0) return;
  pg::check_for_interrupts();
  const engine::Arena::Mark mark = arena_.mark();
  pairs_ = engine::repeat_rows(batch_, {rows_, count_}, arena_);
  other_.unpack({images_, count_}, pairs_, arena_);
  const bool* matches = test(engine::keep_rows(pairs_.selection, arena_,
                                               [&](Row each) { return runs_[each] != nullptr; }));
  for (Row candidate = 0; candidate < count_; ++candidate) {
    if (matches[candidate]) {
      match(candidate);
    } else if (runs_[candidate] == nullptr) {
      end_row(candidate);
    }
  }
  pass_output();
  count_ = 0;
  bytes_ = 0;
  arena_.rewind(mark);
}

const bool* JoinProbe::test(engine::Selection real) {
  bool* holds = arena_.filled(count_, false);
  if (setting_.residual == nullptr || real.empty()) {
    for (const Row candidate : real) holds[candidate] = true;
  } else {
    Test residual(*setting_.residual, holds, setting_.context);
    deliver(setting_, residual, {count_, pairs_.columns, real, pairs_.weights}, arena_);
  }
  return holds;
}

void JoinProbe::match(Row candidate) {
  const Row row = rows_[candidate];
  JoinStore::Run& run = *runs_[candidate];
  const JoinRun::Entry entry = run.rows.at(places_[candidate]);
  Outcome pair{weight_of(row), entry.copies};
  if (join_.due >= 0) {
    pair.due = std::max(time_at(pairs_, own_.planned().time, candidate),
                        time_at(pairs_, other_.planned().time, candidate));
    earliest_match_ = std::min(earliest_match_, pair.due);
  }
  matches_[row] += makes_pairs(join_) ? entry.copies : 1;

  const auto add_alone = [&](bool has_match, engine::Weight weight) {
    if (other_.shows(has_match))
      add_output(candidate, {weight, entry.copies, true, has_match, pair.due});
  };
  const int64 before = other_.stands_alone() ? run.rows.matches(entry) : 1;
  if (other_.stands_alone() && (before <= 0 || own_.planned().retracts)) {
    const int64 now = std::max<int64>(before, 0) + pair.weight;
    setting_.context.touched = true;
    run.rows.set_matches(entry, now > 0 ? now : other_.no_matches());
    other_.store().change(run);
    if (before == JoinRun::kShown) add_alone(false, -1);
    if ((before > 0) != (now > 0)) add_alone(true, pair.weight);
  }
  if (makes_pairs(join_)) add_output(candidate, pair);
}

void JoinProbe::end_row(Row candidate) {
  const Row row = rows_[candidate];
  const bool has_match = matches_[row] > 0;
  int64 due = std::exchange(earliest_match_, engine::kNever);
  if (!own_.shows(has_match) || (!has_match && !is_shown_[row])) return;
  if (!has_match && join_.due >= 0) due = own_.due_alone(batch_, row);
  add_output(candidate, {weight_of(row), 1, false, has_match, due});
}

void JoinProbe::add_output(Row candidate, const Outcome& outcome) {
  for (int64 copy = 0; copy < outcome.copies; ++copy) {
    const Row place = output_.count++;
    output_.candidates[place] = candidate;
    output_.weights[place] = outcome.weight;
    output_.lacks_own[place] = outcome.lacks_own ? 1 : 0;
    output_.marks[place] = outcome.has_match ? 1 : 0;
    output_.dues[place] = outcome.due;
    output_.any_leaves |= outcome.weight < 0;
    output_.any_lacks_own |= outcome.lacks_own;
    if (output_.count == kBatchRows) pass_output();
  }
}

void JoinProbe::pass_output() {
  if (output_.count == 0) return;
  pg::check_for_interrupts();
  const engine::Arena::Mark mark = arena_.mark();
  const Row count = std::exchange(output_.count, 0);
  const bool any_lacks_own = std::exchange(output_.any_lacks_own, false);
  const engine::Batch batch{count, blank_columns(*setting_.context.plan, arena_),
                            engine::all_rows(count),
                            std::exchange(output_.any_leaves, false) ? output_.weights : nullptr};
  for (const JoinSide* side : {&own_, &other_}) {
    for (const plan::Side::Value& value : side->planned().values) {
      if (!bms_is_member(value.column, setting_.carried)) continue;
      engine::Column& column = batch.columns[value.column];
      column = engine::gather(pairs_.columns[value.column], {output_.candidates, count}, arena_);
      if (side != &own_ || !any_lacks_own) continue;
      auto* nulls = arena_.allocate<std::uint8_t>(count);
      for (Row row = 0; row < count; ++row)
        nulls[row] = column.is_null(row) ? 1 : output_.lacks_own[row];
      column.nulls = nulls;
    }
  }
  if (join_.mark >= 0) batch.columns[join_.mark] = {output_.marks};
  if (join_.due >= 0) batch.columns[join_.due] = {output_.dues};
  deliver(setting_, setting_.next, batch, arena_);
  arena_.rewind(mark);
}

}  // namespace weir::runtime
