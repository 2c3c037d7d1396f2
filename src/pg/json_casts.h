// to_jsonb() calls a type's cast to json, which whoever owns the type can define.
#pragma once

#include "pg/server.h"

namespace weir::pg {

// A record for to_jsonb() that makes it run no function of a role that lacks the current role's
// rights. A field that would is replaced by its text. Raises.
Datum without_foreign_casts(Datum record);

}  // namespace weir::pg
