#include "runtime/groups/group_changes.h"

#include <algorithm>
#include <array>

#include "engine/column_ops.h"
#include "engine/selection.h"
#include "engine/value_bytes.h"
#include "pg/expression_compiler.h"

namespace weir::runtime {
namespace {

using engine::Column;
using engine::Row;

bool is_same(engine::Layout layout, const Column& one, Row row, const Column& other,
             Row other_row) {
  if (one.is_null(row) || other.is_null(other_row))
    return one.is_null(row) == other.is_null(other_row);
  return engine::same_bytes(engine::value_bytes(layout, one.values[row]),
                            engine::value_bytes(layout, other.values[other_row]));
}

}  // namespace

engine::Batch changes_of(const plan::Grouping& grouping, const GroupRows& before,
                         const GroupRows& after, const Column& ids, const plan::Plan& plan,
                         engine::Arena& arena) {
  const std::array lengths{before.rows.rows, after.rows.rows};
  const Row count = lengths[0] + lengths[1];
  auto* earlier = arena.allocate<Row>(lengths[1]);
  for (Row row = 0, old = 0; row < lengths[1]; ++row) {
    while (before.groups[old] != after.groups[row]) ++old;
    earlier[row] = old;
  }

  auto* weights = arena.filled<engine::Weight>(count, 0);
  for (const Row row : before.rows.selection) weights[row] = -1;
  for (const Row row : after.rows.selection) {
    bool stays = weights[earlier[row]] != 0;
    for (int i = 0; stays && i < grouping.outputs.size(); ++i) {
      stays = is_same(grouping.outputs[i].type.layout(), before.rows.columns[i], earlier[row],
                      after.rows.columns[i], row);
    }
    weights[stays ? earlier[row] : lengths[0] + row] = stays ? 0 : 1;
  }

  const engine::Batch batch{
      count, blank_columns(plan, arena),
      engine::keep_rows(engine::all_rows(count), arena, [&](Row row) { return weights[row] != 0; }),
      std::ranges::count(weights, weights + lengths[0], -1) > 0 ? weights : nullptr};
  const std::size_t parts = lengths[1] > 0 ? 2 : 1;
  const auto fill = [&](int column, const Column& old, const Column& current) {
    const std::array both{old, current};
    batch.columns[column] = engine::concatenate({both.data(), parts}, lengths, arena);
  };
  for (int i = 0; i < grouping.outputs.size(); ++i) {
    fill(pg::referenced_column(grouping.outputs[i].expression), before.rows.columns[i],
         parts > 1 ? after.rows.columns[i] : Column{});
  }
  if (grouping.output_id_column >= 0)
    fill(grouping.output_id_column, ids, engine::gather(ids, {earlier, lengths[1]}, arena));
  return batch;
}

}  // namespace weir::runtime
