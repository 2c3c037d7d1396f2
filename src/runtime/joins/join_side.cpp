#include "runtime/joins/join_side.h"

#include "engine/column_ops.h"
#include "runtime/feed.h"

namespace weir::runtime {
namespace {

using engine::JoinRun;
using Kind = plan::Join::Kind;
using Order = JoinStore::Order;

// Without a match, and with one.
std::array<bool, 2> shown_rows(Kind kind, int side) {
  if (side == 1) return {kind == Kind::kFull, false};
  return {kind != Kind::kInner && kind != Kind::kSemi, kind == Kind::kSemi || kind == Kind::kMark};
}

Order order_of(const plan::Join& join, int side) {
  if (join.expires()) return Order::kExpiry;
  const bool is_a_set = side == 1 && !makes_pairs(join);
  return is_a_set || join.sides[side]->retracts ? Order::kValue : Order::kArrival;
}

std::vector<pg::ValueType> types_of(const plan::Side& side, const plan::Plan& plan) {
  std::vector<pg::ValueType> types;
  for (const plan::Side::Value& value : side.values) types.push_back(plan.columns[value.column]);
  return types;
}

}  // namespace

// Gathers rows that are owed into batches.
class JoinSide::Unmatched {
 public:
  Unmatched(JoinSide& side, engine::Arena& arena)
      : side_(side), arena_(arena), start_(arena.mark()) {}

  // Those of the run's entries before this place.
  void take(JoinRun& rows, std::size_t end) {
    for (std::size_t place = JoinRun::begin(); place < end;) {
      const JoinRun::Entry entry = rows.at(place);
      place = entry.end;
      if (rows.matches(entry) != JoinRun::kOwed) continue;
      side_.context_.touched = true;
      rows.set_matches(entry, JoinRun::kShown);
      for (int64 copy = 0; copy < entry.copies; ++copy) add(entry.row);
    }
  }

  void flush() {
    if (!images_.empty()) side_.pass_unmatched(images_, arena_);
    images_.clear();
    bytes_ = 0;
    arena_.rewind(start_);
  }

 private:
  void add(std::string_view image) {
    char* copy = arena_.allocate<char>(image.size() + 1);
    images_.emplace_back(copy, image.copy(copy, image.size()));
    bytes_ += image.size();
    if (images_.size() == engine::kBatchRows || bytes_ > kJoinBatchBytes) flush();
  }

  JoinSide& side_;
  engine::Arena& arena_;
  engine::Arena::Mark start_;
  std::vector<std::string_view> images_;
  std::size_t bytes_ = 0;
};

JoinSide::JoinSide(const plan::Join& join, int number, Operator& next, Context& context)
    : join_(join),
      planned_(*join.sides[number]),
      next_(next),
      context_(context),
      shows_(shown_rows(join.kind, number)),
      images_(types_of(planned_, *context.plan)) {
  for (std::size_t i = 0; i < images_.columns(); ++i) images_.append(i, pg::kNull, all_nulls_);
  if (planned_.table >= 0)
    store_.emplace(planned_.table, order_of(join, number), stands_alone(), context);
}

const std::string_view* JoinSide::pack(const engine::Batch& batch, engine::Selection rows,
                                       engine::Arena& arena) const {
  auto* columns = arena.allocate<engine::Column>(images_.columns());
  for (int i = 0; i < planned_.values.size(); ++i)
    columns[i] = batch.columns[planned_.values[i].column];
  return images_.write({columns, images_.columns()}, rows, arena);
}

void JoinSide::unpack(std::span<const std::string_view> images, const engine::Batch& batch,
                      engine::Arena& arena) const {
  const std::span<const engine::Column> columns = images_.read(images, arena);
  for (int i = 0; i < planned_.values.size(); ++i)
    batch.columns[planned_.values[i].column] = columns[i];
}

int64 JoinSide::due_alone(const engine::Batch& batch, engine::Row row) const {
  const auto at = [&](int column) { return static_cast<int64>(batch.columns[column].values[row]); };
  return std::max(at(planned_.time), engine::add_time(at(planned_.expires), 1));
}

void JoinSide::pass_unmatched(std::span<const std::string_view> images, engine::Arena& arena) {
  pg::check_for_interrupts();
  const auto count = static_cast<engine::Row>(images.size());
  const engine::Batch batch{count, blank_columns(*context_.plan, arena), engine::all_rows(count)};
  unpack(images, batch, arena);
  const engine::Column nulls = engine::constant_column(0, true, count, arena);
  for (const plan::Side::Value& value : join_.sides[1 - planned_.number]->values)
    batch.columns[value.column] = nulls;
  if (join_.mark >= 0) batch.columns[join_.mark] = engine::constant_column(0, false, count, arena);
  if (join_.due >= 0) {
    auto* times = arena.allocate<engine::Word>(count);
    for (const engine::Row row : batch.selection) times[row] = due_alone(batch, row);
    batch.columns[join_.due] = {times};
  }
  pass_on(next_, batch, context_, arena);
}

void JoinSide::settle(engine::Arena& arena) {
  if (!store_ || !shows(false) || join_.expires()) return;
  Unmatched unmatched(*this, arena);
  for (JoinStore::Run* run : store_->take_unsettled()) unmatched.take(run->rows, run->rows.end());
  unmatched.flush();
}

void JoinSide::expire(int64 time, engine::Arena& arena) {
  Unmatched unmatched(*this, arena);
  const auto purge = [&](JoinStore::Run& run) {
    const std::size_t end = run.rows.lower_bound(time);
    if (end == JoinRun::begin()) return;
    context_.touched = true;
    if (shows(false)) unmatched.take(run.rows, end);
    run.rows.erase_before(end);
    store_->change(run);
  };
  for (JoinStore::Run* run : store_->changed()) purge(*run);
  store_->each_due(time, [&](JoinStore::Run& run) {
    purge(run);
    if (is_too_large()) release(arena);
  });
  unmatched.flush();
}

void JoinSide::flush(engine::Arena& arena) {
  settle(arena);
  if (store_) store_->flush(arena);
}

void JoinSide::discard() {
  if (store_) store_->discard();
}

void JoinSide::release(engine::Arena& arena) {
  context_.touched = true;
  settle(arena);
  store_->release(arena);
}

}  // namespace weir::runtime
