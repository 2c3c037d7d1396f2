// SELECT from a stream: the wrapper's callbacks for planning and running a scan.
#pragma once

#include "pg/server.h"

extern "C" {
#include "foreign/fdwapi.h"
}

namespace weir::stream {

void add_scan_callbacks(FdwRoutine& routine);

}  // namespace weir::stream
