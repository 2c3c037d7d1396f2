// The options ttl and ttl_column. These do nothing for a view that has neither.
#pragma once

#include "plan/flow.h"

namespace weir::plan {

// The last grouping, if only lookups keep it from being the result, and the ttl_column is one of
// its values. This takes the first pass's stages.
Grouping* grouping_of_ttl(const Plan& plan, const catalog::ViewOptions& options);

// For that or the result's grouping: finds the column's value in each row, and gives the groups
// their deadline. Returns false if the groups must stay, because rows may yet leave them.
bool plan_ttl(Flow& flow, Grouping& grouping);

// Where rows can leave by themselves: has them deleted from the result once they are too old.
void expire_result(Flow& flow);

// Without a grouping: adds the stages that compute the column and drop late events, and returns the
// column, or −1.
int admit_by_ttl(Flow& flow);

engine::Horizon ttl_horizon(const catalog::ViewOptions& options);

}  // namespace weir::plan
