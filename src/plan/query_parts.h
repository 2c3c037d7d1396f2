// Pieces of analyzed queries, for those that the planner writes itself.
#pragma once

#include "pg/nodes.h"

namespace weir::plan {

Expr* truth(bool value);
Expr* bigint(int64 value);
Expr* null_like(const Expr* value);

// Of functions whose result has a fixed type, or for an aggregate that of its argument, which may
// be null.
Expr* call_function(Oid function, List* arguments);
Aggref* call_aggregate(Oid function, Expr* argument);

Expr* negation(Expr* condition);
Expr* test_null(Expr* value, NullTestType test = IS_NULL);
Expr* test_truth(Expr* condition, BoolTestType test);
Expr* any_of(List* conditions);
Expr* coalesce(Expr* value, Expr* otherwise);

Expr* row_of(List* values, List* names);

Expr* sublink(SubLinkType type, Query* subquery);

// `strategy` is a btree's.
Expr* compare_bigint(Expr* value, int16 strategy, int64 constant);

// By the type's own equality.
Expr* equality(Expr* left, Expr* right);

// A value's text form, and the value of a text form, which has the type of `like`.
Expr* as_text(Expr* value);
Expr* from_text(Expr* text, const Expr* like);

// It refers to no target yet.
SortGroupClause* grouping_clause(Oid type);

// The targets that are not junk.
List* values_of(const Query* query);

// The target that has this value. It is added if need be.
TargetEntry* target_for(Query* query, Expr* value);
TargetEntry* add_target(Query* query, Expr* value);

// A clause for GROUP BY and its kin that refers to a target.
SortGroupClause* clause_for(Query* query, TargetEntry* target);

void add_condition(Query* query, Expr* condition);

// A target that numbers the rows, in this one window of the query.
TargetEntry* add_row_number(Query* query, WindowClause* window, Oid function);

// One that stands in for another, so that those after it keep their indexes.
RangeTblEntry* unused_entry();

// A range table entry for a subquery, and a reference to one.
RangeTblEntry* subquery_entry(Query* subquery);
Node* reference_to_entry(int index);

// SELECT * FROM (subquery). The subquery, which becomes part of it, may refer to outer levels.
Query* select_over(Query* subquery);

}  // namespace weir::plan
