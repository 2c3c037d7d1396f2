// Each partial state of an aggregate starts from its initial value. If a user's aggregate has one
// that its combine function counts, such as 100 under +, merged states would give an answer that
// depends on where the rows were divided. Finding that out runs the user's code, so it is done as
// the view's owner when operators are made, and not by the planner. All of it throws.
#pragma once

#include "pg/server.h"

namespace weir::runtime {

// For an aggregate that pg::can_merge(): whether merging two initial values gives another value.
bool counts_initial_value(const Aggref* aggref);

// Refuses weir.combine() of such an aggregate.
void check_initial_value(const Aggref* aggref);

}  // namespace weir::runtime
