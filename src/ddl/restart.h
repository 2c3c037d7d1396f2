// Starts a continuous view whose tables are empty, after CREATE or TRUNCATE.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

// It will read all retained events, or only those that are committed from now on. It is given the
// present rows of the continuous views that it reads.
void start_view(Oid view, bool at_latest);

}  // namespace weir::ddl
