#include "runtime/windows/partition_rows.h"

#include <algorithm>

#include "engine/selection.h"
#include "runtime/feed.h"
#include "runtime/operators.h"

namespace weir::runtime {
namespace {

using engine::Batch;
using engine::kNever;
using engine::Row;
using engine::Word;
using Kind = plan::PartitionRows::Kind;
using Range = RowQueue::Range;
using Chosen = std::optional<Range>;

constexpr std::size_t kChangeBytes = 72;  // with its share of the hash table

Description description_of(const plan::PartitionRows& planned) {
  const std::string size = std::to_string(planned.size);
  if (planned.kind == Kind::kLastRows)
    return {
        "take back older rows", {}, "the rows of the last " + size + " events of each partition"};
  if (planned.kind == Kind::kFullBatches)
    return {"wait for a full batch", {}, "the rows of under " + size + " events of each partition"};
  if (planned.kind == Kind::kClosedSessions)
    return {"wait for the session to close", {}, "the rows of each open session"};
  return {"follow the session's end",
          {},
          "the rows of each open session (read again when its end moves)"};
}

RowQueue::Shape shape_of(const plan::PartitionRows& planned, const plan::Stage& stage,
                         const Context& context) {
  return {planned.queue, planned.head->number, planned.head->partition,
          pg::call_in(context.memory.get(),
                      [&] { return bms_union(stage.carried, plan::columns({planned.id})); })};
}

}  // namespace

PartitionRows::PartitionRows(const plan::PartitionRows& planned, const plan::Stage& stage,
                             Operator& next, Context& context)
    : Relay(context, {}, next),
      planned_(planned),
      queue_(shape_of(planned, stage, context), context) {
  description_ = description_of(planned);
}

PartitionRows* PartitionRows::of(const plan::PartitionHead& head, Operator& next) {
  for (Operator* each = &next; head.has_tail && each != nullptr; each = each->next()) {
    if (auto* tail = dynamic_cast<PartitionRows*>(each)) return tail;
  }
  return nullptr;
}

void PartitionRows::note_event(int64 id, int64 number, int64 end, int64 new_end) {
  changes_.try_emplace(id, Change{{number, end}, {}}).first->second.now = {number + 1, new_end};
}

void PartitionRows::note_closed(int64 id, int64 events, int64 end) {
  changes_.try_emplace(id, Change{{events, end}, {events, end}}).first->second.is_closed = true;
}

void PartitionRows::push(const Batch& batch, engine::Arena& arena) {
  if (planned_.id >= 0) batch.columns[planned_.id] = new_row_ids(batch, arena);
  context_.touched = true;
  queue_.put(batch);
}

void PartitionRows::keep_within_memory(engine::Arena& arena) {
  if (cached_bytes() > state_memory_bytes()) flush(arena);
}

void PartitionRows::flush(engine::Arena& arena) {
  if (changes_.empty()) return;
  switch (planned_.kind) {
    case Kind::kLastRows:
      pass_last_rows(arena);
      break;
    case Kind::kFullBatches:
      pass_full_batches(arena);
      break;
    case Kind::kClosedSessions:
      pass_closed_sessions(arena);
      break;
    case Kind::kOpenSessions:
      pass_open_sessions(arena);
      break;
  }
  queue_.flush(arena);
  discard();
}

void PartitionRows::discard() {
  queue_.discard();
  changes_ = std::unordered_map<int64, Change>();
}

std::size_t PartitionRows::cached_bytes() const {
  return queue_.bytes() + changes_.size() * kChangeBytes;
}

template <typename Choose>
std::vector<Range> PartitionRows::ranges(Choose choose) const {
  std::vector<Range> chosen;
  for (const auto& [id, change] : changes_) {
    if (const Chosen range = choose(change))
      chosen.push_back({id, range->below, change.before.events == 0 ? kNever : range->from});
  }
  std::ranges::sort(chosen, {}, &Range::partition);
  return chosen;
}

std::vector<Range> PartitionRows::closed_sessions() const {
  return ranges([](const Change& change) { return change.is_closed ? Range{} : Chosen(); });
}

const Word* PartitionRows::look_up(const Batch& batch, Progress Change::*when,
                                   int64 Progress::*field, engine::Arena& arena) const {
  const Word* ids = batch.columns[planned_.head->partition].values;
  auto* values = arena.allocate<Word>(batch.rows);
  for (Row row = 0; row < batch.rows; ++row) {
    const bool is_same = row > 0 && ids[row] == ids[row - 1];
    values[row] =
        is_same ? values[row - 1] : changes_.at(static_cast<int64>(ids[row])).*when.*field;
  }
  return values;
}

Batch PartitionRows::with_end(const Batch& batch, Progress Change::*when,
                              engine::Arena& arena) const {
  batch.columns[planned_.end] = {look_up(batch, when, &Progress::end, arena)};
  return batch;
}

void PartitionRows::pass_last_rows(engine::Arena& arena) {
  const int64 size = planned_.size;
  const auto older = ranges([&](const Change& change) {
    if (change.now.events <= size) return Chosen();
    return Chosen({.below = change.now.events - size, .from = change.before.events - size});
  });
  queue_.take(older, arena, [&](Batch batch) {
    const Word* numbers = batch.columns[planned_.head->number].values;
    const Word* shown = look_up(batch, &Change::before, &Progress::events, arena);
    batch.selection = engine::keep_rows(batch.selection, arena,
                                        [&](Row row) { return numbers[row] < shown[row]; });
    pass_on(next_, leaving(batch, arena), context_, arena);
  });
  queue_.read_unwritten(arena, [&](const Batch& batch) { pass_on(next_, batch, context_, arena); });
}

void PartitionRows::pass_full_batches(engine::Arena& arena) {
  const auto full = ranges([&](const Change& change) {
    const int64 from = change.before.events - change.before.events % planned_.size;
    const int64 below = change.now.events - change.now.events % planned_.size;
    return from < below ? Range{.below = below, .from = from} : Chosen();
  });
  queue_.take(full, arena, [&](const Batch& batch) { pass_on(next_, batch, context_, arena); });
}

void PartitionRows::pass_closed_sessions(engine::Arena& arena) {
  queue_.take(closed_sessions(), arena, [&](const Batch& batch) {
    pass_on(next_, with_end(batch, &Change::now, arena), context_, arena);
  });
}

void PartitionRows::pass_open_sessions(engine::Arena& arena) {
  const auto moved = ranges([](const Change& change) {
    const bool has_moved = change.before.events > 0 && change.before.end != change.now.end;
    return has_moved ? Range{.below = change.before.events} : Chosen();
  });
  const auto show = [&](const Batch& batch) {
    pass_on(next_, with_end(batch, &Change::now, arena), context_, arena);
  };
  queue_.read(moved, arena, [&](const Batch& batch) {
    pass_on(next_, leaving(with_end(batch, &Change::before, arena), arena), context_, arena);
    show(batch);
  });
  queue_.read_unwritten(arena, show);
  queue_.take(closed_sessions(), arena, [](const Batch&) {});
}

OperatorPtr make_operator(const plan::PartitionRows& planned, const plan::Stage& stage,
                          Operator& next, Context& context) {
  return std::make_unique<PartitionRows>(planned, stage, next, context);
}

}  // namespace weir::runtime
