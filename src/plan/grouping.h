// GROUP BY, aggregates, HAVING and DISTINCT.
#pragma once

#include "plan/level.h"

namespace weir::plan {

bool is_grouped(const Query* query);

// Gives the plan its grouping, and the filters of HAVING.
GroupingPlanner* plan_grouping(Plan& plan, Level& level);

// The value of one of the level's targets. Its aggregates are added only now, so that one which no
// level above uses costs nothing and, as in the server, cannot raise.
Expr* grouped_target(GroupingPlanner& planner, const TargetEntry* target);

// Makes the rows distinct in `values`, one for each clause, and returns what they then are.
List* plan_distinct(Plan& plan, const List* clauses, List* values);

// Whether a term of HAVING can go before the grouping. The server moves these too, and so never
// gives an aggregate the rows of a group that they drop.
bool filters_events(const Query* query, Node* condition);

}  // namespace weir::plan
