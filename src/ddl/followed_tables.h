// The triggers that write a table's change log (stream/capture.cpp), and the commands that would
// change its rows behind them.
//
// They are ordinary triggers, so that a restore creates them after it has loaded the rows. For the
// same reason each partition has its own, and not a clone: a parallel restore orders a trigger only
// after the rows of its own table. The one on a partitioned table merely says that capture is on.
#pragma once

#include "ddl/command.h"

namespace weir::ddl {

// Refuses a relation whose rows can change without a trigger.
void check_can_be_followed(Oid table);

// Locks and lists the table and its partitions.
List* lock_family(Oid table, LOCKMODE mode);

void start_capture(Oid table, Oid log);
void stop_capture(Oid table, Oid log);

// Around any command. The rows of a partition come and leave with it, and what would keep a change
// from the log is refused.
void guard_followed_tables(const Command& command);
void tend_followed_tables(const Command& command);

// Called just before the server drops a trigger, unless that is our own doing.
void note_dropped_trigger(Oid trigger);

}  // namespace weir::ddl
