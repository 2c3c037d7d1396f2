// The options ttl and ttl_column. These do nothing for a view that has neither.
#pragma once

#include "plan/flow.h"

namespace weir::plan {

// For the last grouping: finds the column's value in each row, and gives the groups their deadline.
void plan_ttl(Flow& flow, Grouping& grouping);

// Without a grouping: adds the stages that compute the column and drop late events, and returns the
// column, or −1.
int admit_by_ttl(Flow& flow);

engine::Horizon ttl_horizon(const catalog::ViewOptions& options);

}  // namespace weir::plan
