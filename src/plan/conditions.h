// Conditional expressions that the planner makes of its own.
#pragma once

#include "pg/server.h"

namespace weir::plan {

// CASE WHEN condition THEN value ELSE otherwise END.
Expr* choice(Expr* condition, Expr* value, Expr* otherwise);

// An aggregate's FILTER. Unlike WHERE, it goes on past a null term of an AND.
Expr* is_true(Expr* filter);

// An aggregate's input, which is not evaluated for the rows that its FILTER, if any, leaves out.
Expr* only_where(Expr* filter, Expr* value);

}  // namespace weir::plan
