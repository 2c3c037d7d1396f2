#include "runtime/feed.h"

#include <algorithm>

#include "runtime/dead_letters.h"
#include "runtime/faults.h"
#include "stream/numbers.h"

namespace weir::runtime {

void feed(Operator& first, const engine::Batch& batch, Context& context, engine::Arena& arena,
          const std::function<void(engine::Row, const pg::Error&)>& blame) {
  if (batch.selection.empty()) return;
  const auto flush_if_careful = [&] {
    for (Operator* each = &first; context.careful && each != nullptr; each = each->next())
      each->flush(arena);
  };
  flush_if_careful();
  const engine::Arena::Mark mark = arena.mark();
  const auto attempt = [&](engine::Selection rows) {
    arena.rewind(mark);
    context.touched = false;
    const std::span columns(arena.allocate<engine::Column>(batch.columns.size()),
                            batch.columns.size());
    std::ranges::copy(batch.columns, columns.begin());
    first.push({batch.rows, columns, rows, batch.weights}, arena);
    flush_if_careful();
  };
  const auto recover = [&](const pg::Error& error) {
    if (!context.touched) return;
    if (!context.careful) throw error;
    for (Operator* each = &first; each != nullptr; each = each->next()) each->discard();
  };
  isolate_faults(batch.selection, context.workspace, attempt, recover, blame);
  arena.rewind(mark);
  // For the attempt that this may be a part of.
  context.touched = true;
}

void pass_on(Operator& next, const engine::Batch& batch, Context& context, engine::Arena& arena) {
  feed(next, batch, context, arena, [&](engine::Row row, const pg::Error& error) {
    if (batch.weights == nullptr || batch.weights[row] >= 0)
      reject_held_row(batch, row, error, context);
  });
}

void reject_held_row(const engine::Batch& batch, engine::Row row, const pg::Error& error,
                     Context& context) {
  if (!context.pause_on_error) return record_held_row(context, batch, row, error);
  context.held_error = error;
  context.touched = true;  // by the rows before it, for an attempt that this is a part of
  throw error;
}

engine::Column new_row_ids(const engine::Batch& batch, engine::Arena& arena) {
  const int64 first = pg::call(stream::next_id) * engine::kBatchRows;
  auto* ids = arena.allocate<engine::Word>(batch.rows);
  for (engine::Row row = 0; row < batch.rows; ++row) ids[row] = first + row;
  return {ids};
}

engine::Batch leaving(engine::Batch batch, engine::Arena& arena) {
  batch.weights = arena.filled<engine::Weight>(batch.rows, -1);
  return batch;
}

}  // namespace weir::runtime
