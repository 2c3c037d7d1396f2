// Aggregates above a subquery that has an ORDER BY. PostgreSQL feeds them its rows in that order,
// and people rely on it; but operators pass rows on as they come. So the order is either moved into
// the aggregate, or refused.
#pragma once

#include "plan/plan.h"

namespace weir::plan {

// Gives the order of the query's only FROM item to each aggregate that might notice it. It has to
// come before a correlated item is rewritten, which loses the order; so it also refuses whatever
// else would notice that.
void keep_subquery_order(Query* query);

// Refuses what is left of such aggregates in the first pass's stages.
void check_order_is_unused(const pg::Array<Stage>& stages);

}  // namespace weir::plan
