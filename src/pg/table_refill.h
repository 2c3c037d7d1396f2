// Rewrites a table that this transaction has created.
#pragma once

#include "pg/server.h"

namespace weir::pg {

// Replaces its rows by those of `source`, which has the same columns and may be the table itself,
// and builds its indexes again. The rows are frozen: whoever sees the table sees them, however old
// their snapshot. Raises.
void refill_table(Oid table, Oid source);

}  // namespace weir::pg
