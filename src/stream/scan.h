// SELECT from a stream: the wrapper's callbacks for planning and running a scan.
#pragma once

#include "pg/server.h"

extern "C" {
#include "foreign/fdwapi.h"
}

namespace weir::stream {

void add_scan_callbacks(FdwRoutine& routine);

// Whether a condition is true or null for each event that the active snapshot shows. Raises.
bool all_events_pass(Oid stream, Expr* condition);

}  // namespace weir::stream
