// DISTINCT in an aggregate: passes an input when it comes to a group that does not have it, and
// takes it back when the last of its equals leaves. What the groups have is a table, so a step
// costs what its own inputs cost, however many came before.
#pragma once

#include "runtime/groups/value_counts.h"

namespace weir::runtime {

class DistinctFilter {
 public:
  DistinctFilter(const plan::TableLayout& layout, const Context& context,
                 std::pmr::memory_resource* memory)
      : respells_(layout.state_column >= 0), counts_(layout, context, memory) {}

  // The rows that pass, with weights of 1 or -1 and no IDs. Where rows can leave, the inputs are
  // replaced by their equals in the table, so that what leaves is what came, and not 1.00 for 1.0.
  // The kernels that retract need no such care: their values have only one spelling.
  TableInput select(const TableInput& input, engine::Arena& arena);

  // These are as in TableAggregate.
  void flush(engine::Arena& arena) { counts_.flush(arena); }
  void forget(int64 group_id) { counts_.forget(group_id); }

 private:
  std::span<const engine::Column> stored_inputs(const engine::GroupId* numbers,
                                                engine::Selection rows, engine::Arena& arena) const;

  bool respells_;
  ValueCounts counts_;
};

}  // namespace weir::runtime
