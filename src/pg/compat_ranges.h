// As compat.h, for making ranges.
#pragma once

#include "pg/server.h"

extern "C" {
#include "utils/rangetypes.h"
}

namespace weir::pg {

inline RangeType* range_between(TypeCacheEntry* type, RangeBound lower, RangeBound upper) {
#if PG_VERSION_NUM >= 160000
  return make_range(type, &lower, &upper, false, nullptr);
#else
  return make_range(type, &lower, &upper, false);
#endif
}

}  // namespace weir::pg
