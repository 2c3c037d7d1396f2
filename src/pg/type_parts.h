// What a type is made of. All of it raises.
#pragma once

#include "pg/server.h"

namespace weir::pg {

// The element type of an array, the subtype of a range or the range type of a multirange, or
// InvalidOid for any other type.
Oid inner_type(Oid type);

using TypeTest = bool (*)(Oid type, int32 typmod);

// Whether `test` holds for the type or for any type within it, at any depth: inner types and the
// fields of rows. Domains are seen as their base types.
bool any_part_of_type(Oid type, int32 typmod, TypeTest test);

}  // namespace weir::pg
