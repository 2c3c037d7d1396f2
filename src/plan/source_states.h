// weir.combine() of a column of a continuous view that a query reads.
//
// A view's change log has only what is shown. An input that needs the states behind that follows
// the log of the view's result table instead, which has every column, and a change for each new
// state.
#pragma once

#include <optional>

#include "plan/plan.h"

namespace weir::plan {

// The call that merges the states behind the argument, or nothing if that is no column of the view
// from which the grouping's rows come, with no other grouping or merge between.
std::optional<AggregateCall> combine_source_states(Plan& plan, const Grouping& grouping,
                                                   const Aggref* combine, const Expr* argument);

// Of a scanned attribute that stands for such states: the number of the aggregate in the view's
// grouping. Otherwise -1.
int source_aggregate_of(AttrNumber attribute);

// The relation whose change log an input reads.
Oid followed_relation(const Input& input);

}  // namespace weir::plan
