// How a query that no event concerns comes to cost nothing.
//
// A query with a gate goes to its stream's dormitory whenever it has caught up and has no alarm,
// and its stored position is *marked* dormant. A marked position counts as being no earlier than
// the stream's *floor*, so one row moves them all. The floor never passes an event that a marked
// query has yet to read: one that is woken holds it until it has stepped, or has had its mark taken
// off.
//
// Only the first worker marks, under the step's lock. Every command takes the mark off
// (stream/stop_query.h). All of these run outside a transaction.
#pragma once

#include "pg/timer.h"
#include "runtime/workers/roster.h"

namespace weir::runtime {

// In a transaction, once the task is claimed and has its gate: whether it may be marked there.
bool may_sleep(Roster& roster, const Task& task, std::span<const catalog::Position> positions);

// Finds the gates of tasks that are new, or have been changed, and puts to sleep those that may.
void examine_newcomers(Roster& roster);

// Wakes the tasks that the latest events concern, and takes the others past them.
void scout_ahead(Roster& roster, pg::Timer& timer);

// Returns false if the task's lock is taken.
bool take_mark_off(Task& task);

// At the end of a round. Returns the streams whose floors have moved.
std::vector<Oid> store_floors(Roster& roster, pg::Timer& timer);

}  // namespace weir::runtime
