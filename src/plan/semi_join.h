// EXISTS, NOT EXISTS and IN over tables, as joins that a cached hash table can answer.
#pragma once

#include "plan/plan.h"

namespace weir::plan {

// The lookup that has a match for an event exactly if the translated condition holds, or with
// `anti` if it does not. Null unless keys alone decide that.
Lookup* as_semi_join(Plan& plan, Expr* condition);

}  // namespace weir::plan
