// Reads a value from its text without running the constraints of the domains within it. They were
// checked when the value was made. They are also code of whoever owns the domain, which must not
// run with a reader's rights; and one that is added later must not keep stored values from being
// read. All of it raises.
#pragma once

#include "pg/server.h"

namespace weir::pg {

// Whether the type's own input function would meet a domain.
bool has_domain_within(Oid type, int32 typmod);

// `source` is as the type's output function writes it. `typmod` is -1 but for an anonymous record.
Datum input_unchecked(Oid type, int32 typmod, char* source);

}  // namespace weir::pg
