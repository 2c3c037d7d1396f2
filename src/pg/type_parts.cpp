#include "pg/type_parts.h"

extern "C" {
#include "access/tupdesc.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::pg {
namespace {

bool any_field(Oid type, int32 typmod, TypeTest test) {
  TupleDesc fields = lookup_rowtype_tupdesc(type, typmod);
  bool found = false;
  for (int i = 0; i < fields->natts && !found; ++i) {
    const FormData_pg_attribute* field = TupleDescAttr(fields, i);
    found = !field->attisdropped && any_part_of_type(field->atttypid, field->atttypmod, test);
  }
  ReleaseTupleDesc(fields);
  return found;
}

}  // namespace

Oid inner_type(Oid type) {
  switch (get_typtype(type)) {
    case TYPTYPE_RANGE:
      return get_range_subtype(type);
    case TYPTYPE_MULTIRANGE:
      return get_multirange_range(type);
    default:
      return get_element_type(type);
  }
}

bool any_part_of_type(Oid type, int32 typmod, TypeTest test) {
  check_stack_depth();
  const Oid base = getBaseType(type);
  if (test(base, typmod)) return true;
  if (base == RECORDOID) return typmod >= 0 && any_field(base, typmod, test);
  if (get_typtype(base) == TYPTYPE_COMPOSITE) return any_field(base, -1, test);
  const Oid inner = inner_type(base);
  return OidIsValid(inner) && any_part_of_type(inner, -1, test);
}

}  // namespace weir::pg
