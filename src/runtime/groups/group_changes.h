// What a grouping that is below another operator passes on.
#pragma once

#include "runtime/operator.h"

namespace weir::runtime {

// Row i belongs to groups[i], and is selected if it is shown. The first columns are the outputs.
struct GroupRows {
  std::span<const engine::GroupId> groups;
  engine::Batch rows;
};

// One batch in the plan's columns: the rows as they were, leaving, and then as they are, except for
// the groups in which nothing differs. `after` has some of the groups of `before`, in the same
// order, and `ids` is by row of `before`, which has at most half of engine::kBatchRows.
engine::Batch changes_of(const plan::Grouping& grouping, const GroupRows& before,
                         const GroupRows& after, const engine::Column& ids, const plan::Plan& plan,
                         engine::Arena& arena);

}  // namespace weir::runtime
