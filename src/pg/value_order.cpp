#include "pg/value_order.h"

#include "engine/numeric_order.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "utils/float.h"
#include "utils/typcache.h"
}

namespace weir::pg {
namespace {

ValueOrder::Method method_for(Oid type) {
  switch (type) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case DATEOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return ValueOrder::Method::kInteger;
    case FLOAT4OID:
      return ValueOrder::Method::kFloat4;
    case FLOAT8OID:
      return ValueOrder::Method::kFloat8;
    case NUMERICOID:
      return ValueOrder::Method::kNumeric;
    default:
      return ValueOrder::Method::kServer;
  }
}

}  // namespace

ValueOrder::ValueOrder(const ValueType& type, Oid order, bool nulls_first, MemoryContext garbage)
    : nulls_first_(nulls_first), garbage_(garbage) {
  const TypeCacheEntry* own = lookup_type_cache(type.base, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
  descends_ = order == own->gt_opr;
  method_ = method_for(descends_ || order == own->lt_opr ? type.base : InvalidOid);
  if (method_ != Method::kServer) return;
  support_ = make<SortSupportData>();
  support_->ssup_cxt = CurrentMemoryContext;
  support_->ssup_collation = type.collation;
  PrepareSortSupportFromOrderingOp(order, support_);
  descends_ = support_->ssup_reverse;
}

int ValueOrder::compare_values(engine::Word left, engine::Word right) const {
  if (method_ == Method::kFloat4)
    return float4_cmp_internal(DatumGetFloat4(left), DatumGetFloat4(right));
  if (method_ == Method::kFloat8)
    return float8_cmp_internal(DatumGetFloat8(left), DatumGetFloat8(right));
  if (method_ == Method::kServer) {
    MemoryContextReset(garbage_);
    return call_in(garbage_, [&] { return support_->comparator(left, right, support_); });
  }
  const std::weak_ordering order =
      engine::compare_numeric(engine::payload(left), engine::payload(right));
  return std::is_lt(order) ? -1 : std::is_gt(order) ? 1 : 0;
}

}  // namespace weir::pg
