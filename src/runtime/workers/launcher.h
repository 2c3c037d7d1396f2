// The launcher: one process for the cluster, which starts a worker in each database that wants one.
// After a start of the server it tries every database once, to learn which have the extension.
#pragma once

#include "pg/server.h"

namespace weir::runtime {

// Called while the library is preloaded.
void register_launcher();

// For a command that needs a database to itself: stops its workers, and starts none until the
// transaction ends or the command is rolled back. Raises.
void hold_off_worker(Oid database);

}  // namespace weir::runtime
