// Recognizes an interval join by its conditions.
#pragma once

#include "plan/branches.h"

namespace weir::plan {

// If both sides are bare, and the conditions keep each one's time within a constant distance of the
// other's, makes the sides' rows expire. The conditions are over the join's columns.
void find_time_bound(Plan& plan, Join& join, const List* conditions);

}  // namespace weir::plan
