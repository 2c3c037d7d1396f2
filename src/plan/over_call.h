// What one call of a window function means on a stream; and refusing those that cannot be right.
#pragma once

#include "plan/over.h"

namespace weir::plan {

struct OverCall {
  Over::Timing timing = Over::Timing::kOnArrival;
  OverFunction function;  // with no columns yet. A lead's offsets are negative.

  List* arguments = NIL;
  Expr* fallback = nullptr;  // for the rows that a lag finds nothing before
};

// The target of the window's ORDER BY, or null if it has none.
TargetEntry* order_of(const WindowClause* window, const Query* query);

OverCall interpret_call(const WindowFunc* call, const WindowClause* window);

}  // namespace weir::plan
