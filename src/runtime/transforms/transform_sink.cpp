#include "runtime/transforms/transform_sink.h"

#include "catalog/stream.h"
#include "plan/transform.h"
#include "runtime/faults.h"
#include "runtime/transforms/rejected_rows.h"
#include "stream/clock.h"
#include "stream/writer.h"

extern "C" {
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

using engine::Column;
using engine::Row;
using engine::Selection;

constexpr std::size_t kRowsWorthAStatement = 256;
constexpr std::size_t kMostWaitingBytes = std::size_t{1} << 20U;

// The time of a stream that has no zone is a reading of the local clock. These two raise.
TimestampTz from_terms_of(Oid stream, int64 time) {
  return time == engine::kDawn ? time : stream::Timekeeping::of(stream).to_timestamptz(time);
}

int64 in_terms_of(Oid stream, TimestampTz time) {
  const engine::Wall wall = stream::Timekeeping::of(stream).wall(time);
  return wall.time + wall.offset;
}

// Raises.
int64 convert(int64 time, Oid from, Oid to) {
  if (time == engine::kDawn ||
      stream::Timekeeping::of(from).zone == stream::Timekeeping::of(to).zone) {
    return time;
  }
  return in_terms_of(to, from_terms_of(from, time));
}

}  // namespace

TransformSink::TransformSink(Oid definition, Context& context)
    : Operator(context, "output"),
      inserter_(definition, context),
      is_one_to_one_(plan::is_one_to_one(*context.plan)) {
  for (const plan::Output& output : context.plan->outputs) {
    values_.push_back(compile(output.expression));
    layouts_.push_back(output.type.layout());
  }
}

void TransformSink::push(const engine::Batch& batch, engine::Arena& arena) {
  const Selection rows = batch.selection;
  if (rows.empty()) return;
  const std::span<const Column> columns = evaluate_all(values_, batch, rows, arena);
  context_.changed = true;
  if (is_one_to_one_ || context_.pause_on_error) {
    inserter_.insert(columns, rows, arena);
  } else if (!waiting_ && rows.size() >= kRowsWorthAStatement) {
    insert(columns, rows, arena);
  } else {
    make_wait(columns, rows, arena);
  }
  if (cached_bytes() > 0) context_.touched = true;
  if (cached_bytes() > state_memory_bytes()) inserter_.flush();
}

void TransformSink::make_wait(std::span<const Column> columns, Selection rows,
                              engine::Arena& arena) {
  context_.touched = true;
  if (waiting_ && waiting_->size() + rows.size() > engine::kBatchRows) insert_waiting(arena);
  if (!waiting_) waiting_.emplace(layouts_, &memory_);
  waiting_->append(columns, rows);
  if (memory_.bytes() > kMostWaitingBytes) insert_waiting(arena);
}

void TransformSink::flush(engine::Arena& arena) {
  insert_waiting(arena);
  inserter_.flush();
}

void TransformSink::discard() {
  waiting_.reset();
  inserter_.discard();
}

void TransformSink::insert_waiting(engine::Arena& arena) {
  if (!waiting_) return;
  const engine::Arena::Mark mark = arena.mark();
  const Selection rows = engine::all_rows(waiting_->size());
  std::vector<Column> columns;
  for (std::size_t i = 0; i < layouts_.size(); ++i)
    columns.push_back(waiting_->fetch(i, rows.data(), rows, rows.size(), arena));
  insert(columns, rows, arena);
  waiting_.reset();
  arena.rewind(mark);
}

void TransformSink::insert(std::span<const Column> columns, Selection rows, engine::Arena& arena) {
  isolate_faults(
      rows, context_.workspace, [&](Selection some) { inserter_.insert(columns, some, arena); },
      [](const pg::Error&) {},
      [&](Row row, const pg::Error& error) {
        if (!context_.pause_on_error) return record_rejected(context_, columns, row, error);
        context_.held_error = error;
        throw error;
      });
}

void TransformSink::retry_groups(engine::Arena& arena) {
  flush(arena);
  retry_rejected(context_, arena, [&](std::span<const Column> columns, Selection rows) {
    context_.changed = true;
    insert(columns, rows, arena);
  });
}

void TransformSink::describe(std::vector<Description>& lines) const {
  lines.push_back(description_);
  lines.push_back(inserter_.describe());
}

void TransformSink::punctuate(Oid stream, int64 time, bool has_alarm) const {
  const plan::Plan& plan = *context_.plan;
  const Oid target = inserter_.target();
  // The window of a one-sided join adds no row of its own.
  const bool follows_one = plan.timeline.input >= 0 && !plan.uses_watermark;
  if (follows_one && context_.clocks.stream_of(*plan.inputs[plan.timeline.input]) != stream) return;

  std::optional<int64> passed;
  const pg::OwnedContext scratch("pg_weir punctuation");
  const auto reckon = [&] {
    for (const Oid other : context_.clocks.streams()) {
      if (other != stream && !follows_one)
        time = std::min(time, convert(context_.clocks.of(other).watermark, other, stream));
    }
    if (time == engine::kDawn) return;
    const char* name = catalog::stream_options(target).event_time;
    const int output = name == nullptr ? -1 : inserter_.output_for(get_attnum(target, name));
    passed = plan::least_time_to_come(plan, output, time, has_alarm);
    if (passed) passed = convert(*passed, stream, target);
  };
  // Near the ends of the calendar there may be no such time.
  if (const auto error = pg::try_subtransaction([&] { pg::call_in(scratch.get(), reckon); })) {
    if (!is_fault_of_data(*error)) throw pg::Error(*error);
  } else if (passed && IS_VALID_TIMESTAMP(*passed)) {
    stream::punctuate(target, *passed);
  }
}

}  // namespace weir::runtime
