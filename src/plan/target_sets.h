// Set-returning functions in a select list. They become a lookup of a LATERAL subquery that has
// only them, so that the server runs them side by side, and nested, as it always does.
#pragma once

#include "plan/level.h"

namespace weir::plan {

// Those in GROUP BY, or in a window's PARTITION BY or ORDER BY, come before it. This puts their
// columns in their places in the select list. Level::plan_sets() does the others.
void expand_sets_in_keys(Plan& plan, Level& level);

}  // namespace weir::plan
