// An aggregate that has no exact inverse, where rows can leave: pg::AggregateMethod::kTree. Each
// group's inputs are the entries of a tree (engine/aggregates/state_trees.h), under the rows' IDs,
// and so in the order of their arrival; after DISTINCT, under their hashes. What a group saves is
// its root, as sized bytes.
//
// If the aggregate's states can be merged, its value comes from those in the root. A node whose
// state raises an error is left without one, and finish() goes on to the rows under it, so that the
// error is the group's and lasts as long as its cause. Any other aggregate reads all the leaves.
#pragma once

#include "runtime/groups/table_aggregate.h"

namespace weir::runtime {

std::unique_ptr<TableAggregate> make_aggregate_tree(const TableCall& call);

}  // namespace weir::runtime
