#include "runtime/groups/distinct_filter.h"

#include "engine/selection.h"

namespace weir::runtime {

using engine::Row;

TableInput DistinctFilter::select(const TableInput& input, engine::Arena& arena) {
  const ValueCounts::Added added = counts_.add(input, arena);
  auto* weights = arena.allocate<engine::Weight>(input.rows.back() + 1);
  TableInput passed{input.inputs, {}, input.groups, input.group_ids};
  passed.rows = engine::keep_rows(input.rows, arena, [&](Row row) {
    const int64 before = added.counts[row] - (input.weights == nullptr ? 1 : input.weights[row]);
    weights[row] = before == 0 ? 1 : -1;
    return (before == 0) != (added.counts[row] == 0);
  });
  if (input.weights != nullptr) passed.weights = weights;
  if (respells_ && !passed.rows.empty())
    passed.inputs = stored_inputs(added.numbers, passed.rows, arena);
  return passed;
}

std::span<const engine::Column> DistinctFilter::stored_inputs(const engine::GroupId* numbers,
                                                              engine::Selection rows,
                                                              engine::Arena& arena) const {
  const std::span dense(arena.allocate<engine::GroupId>(rows.size()), rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) dense[i] = numbers[rows[i]];
  const std::span<engine::Column> inputs = counts_.keys_of(dense, arena).subspan(1);
  for (engine::Column& input : inputs) {
    auto* values = arena.filled<engine::Word>(rows.back() + 1, 0);
    auto* nulls = arena.filled<std::uint8_t>(rows.back() + 1, 1);
    for (Row i = 0; i < rows.size(); ++i) {
      values[rows[i]] = input.values[i];
      nulls[rows[i]] = input.is_null(i) ? 1 : 0;
    }
    input = {values, nulls};
  }
  return inputs;
}

}  // namespace weir::runtime
