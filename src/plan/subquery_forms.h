// Queries and expressions that stand in for those of a subquery.
#pragma once

#include "pg/nodes.h"

namespace weir::plan {

// A query that has one row, and an expression or several over it, with Params as in a SubLink's.
struct Summary {
  Query* query = nullptr;
  List* values = NIL;
};

// The function that raises the server's error for a scalar subquery with several rows.
Oid too_many_rows();

// The value of each column of a scalar subquery, which calls that if need be;
// and that of ARRAY(subquery).
Summary only_row(Query* subquery);
Summary as_array(Query* subquery);

// `test` for ANY of the rows, by their least or greatest. The query is null if it is no inequality.
Summary by_extreme(Query* subquery, const Expr* test);

// Replaces the Params that stand for a subquery's columns.
Expr* with_columns(const void* expression, const List* values);

// An aggregate's value, or where `has_rows` is not true what it gives for no rows.
Expr* or_over_nothing(Expr* value, const Aggref* call, Expr* has_rows);

// If a grouped query has a subquery over a stream or a view that is evaluated for each group, the
// same as a query over the grouping. Else the query itself.
Query* with_grouping_below(Query* query);

}  // namespace weir::plan
