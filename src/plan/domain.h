// The general way to decorrelate. The domain of a subquery is the distinct values that it takes
// from the outer rows. The subquery is joined with its domain and answered for each of those, and
// then depends on an outer row only by equality. The outer FROM is planned a second time for that.
#pragma once

#include "plan/correlation.h"

namespace weir::plan {

// The rows so far: those of these relations of the query as it was written.
struct OuterRows {
  const Query* query = nullptr;
  const Bitmapset* relations = nullptr;
};

// By pull_up() if that will do. Refuses what neither can.
Decorrelated decorrelate(const Query* subquery, int index, const OuterRows& outer);

// Whether any of these range table entries is a domain.
bool has_domain(const Query* query, const Bitmapset* relations);

}  // namespace weir::plan
