// What a command does before it reads or changes a query's state.
#pragma once

#include "pg/server.h"

namespace weir::stream {

// Keeps steps out until the transaction ends, and has the worker read the query again after that.
// A dormant query is given a position of its own, which then stands still. Raises.
void stop_query(Oid query);

}  // namespace weir::stream
