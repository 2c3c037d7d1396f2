#include "runtime/distinct_filter.h"

#include <algorithm>

namespace weir::runtime {

engine::Selection DistinctFilter::select(const engine::Column& group_ids,
                                         std::span<const engine::Column> inputs,
                                         engine::Selection rows, engine::Arena& arena) {
  const std::span keys(arena.filled(inputs.size() + 1, group_ids), inputs.size() + 1);
  std::ranges::copy(inputs, keys.begin() + 1);
  auto* numbers = arena.allocate<engine::GroupId>(rows.back() + 1);
  const engine::Selection created = seen_.locate(keys, rows, numbers, arena).created;
  for (const engine::Row row : created) unwritten_.push_back(numbers[row]);
  return created;
}

void DistinctFilter::flush(engine::Arena& arena) {
  const auto width = static_cast<std::size_t>(layout_.columns.size());
  each_chunk(unwritten_, engine::kBatchRows, arena, [&](std::span<const engine::GroupId> numbers) {
    seen_.write(numbers, seen_.keys_of(numbers, arena),
                {arena.allocate<engine::Column>(width), width}, engine::all_rows(numbers.size()),
                arena);
  });
  unwritten_.clear();
}

}  // namespace weir::runtime
