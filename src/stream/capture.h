// The triggers that write a table's changes to a change log; ddl/followed_tables.h puts them in
// place. Whoever may write the table needs no right on the log. All of it raises.
#pragma once

#include "pg/server.h"

extern "C" {
#include "utils/reltrigger.h"
}

namespace weir::stream {

bool is_capture(const Trigger& trigger);

// InvalidOid for one that has come without its log, as in a dump of just the table.
Oid log_of_capture(const Trigger& trigger, Oid table);

}  // namespace weir::stream
