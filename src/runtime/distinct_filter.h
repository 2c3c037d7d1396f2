// DISTINCT in an aggregate: passes each input the first time that its group sees it. What has been
// seen is a table, so a step costs what its own inputs cost, however many came before.
#pragma once

#include "runtime/keyed_table.h"

namespace weir::runtime {

class DistinctFilter {
 public:
  DistinctFilter(const plan::TableLayout& layout, const Context& context,
                 std::pmr::memory_resource* memory)
      : layout_(layout), seen_(layout, context, memory), unwritten_(memory) {}

  // `group_ids` holds the stored ID of each row's group.
  engine::Selection select(const engine::Column& group_ids, std::span<const engine::Column> inputs,
                           engine::Selection rows, engine::Arena& arena);

  void flush(engine::Arena& arena);
  [[nodiscard]] bool has_moved() const { return seen_.has_moved(); }

 private:
  const plan::TableLayout& layout_;
  KeyedTable seen_;
  std::pmr::vector<engine::GroupId> unwritten_;
};

}  // namespace weir::runtime
