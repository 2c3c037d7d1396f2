// Numbers that only rise, across all sessions of a database and across restarts. Both raise.
//
// They are handed out from shared memory, and a sequence records how far they may have got. Calling
// nextval() instead would change what the writer's lastval() returns.
#pragma once

#include "pg/server.h"

namespace weir::stream {

int64 next_commit_number();
int64 next_id();

// Before a restore sets the sequences.
void give_up_reservations();

}  // namespace weir::stream
