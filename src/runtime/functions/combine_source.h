// Follows the argument of weir.combine() down to the result table of a continuous view, and gives
// each subquery on the way one more column. All of it raises.
#pragma once

#include "runtime/functions/combiner.h"

namespace weir::runtime {

// A query and those around it.
struct QueryScope {
  Query* query = nullptr;
  const QueryScope* outer = nullptr;
};

struct CombineSource {
  Const* call = nullptr;  // a weir_data._call; see CallId
  Expr* parts = nullptr;  // a bytea, valid where the argument was
};

Const* make_call(CallId id);

// Refuses an argument that is not an aggregate of a continuous view. One that is itself the result
// of a rewritten weir.combine() will do. `is_grouped` says that it is evaluated after a GROUP BY.
CombineSource find_combine_source(Expr* argument, const QueryScope& scope, bool is_grouped);

}  // namespace weir::runtime
