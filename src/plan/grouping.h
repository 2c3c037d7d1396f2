// GROUP BY, aggregates, HAVING and DISTINCT.
#pragma once

#include "plan/level.h"

namespace weir::plan {

bool is_grouped(const Query* query);

// Gives the plan its grouping, and the filters of HAVING. Returns the value of each target.
List* plan_grouping(Plan& plan, Level& level);

// Makes the rows distinct in `values`, one for each clause, and returns what they then are.
List* plan_distinct(Plan& plan, const List* clauses, List* values);

}  // namespace weir::plan
