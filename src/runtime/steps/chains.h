// Which queries feed which: through a stream that one writes and another reads, or a table or view
// that one writes and another looks up. It goes by what their steps have locked and written.
#pragma once

#include "runtime/workers/roster.h"

namespace weir::runtime {

// Outside a transaction: compiles a task that has never stepped, to know what it looks up. Returns
// whether it has tried, and so has read the task's rows again.
bool learn_locks(Task& task);

// Brings the `sources`, `depth` and `effective_priority` of the tasks that are awake up to date. A
// loop, which a trigger can make, is cut somewhere.
void link_chains(Roster& roster);

// Whether no other task has to do with what this one writes, or writes what it reads.
bool is_independent(Roster& roster, const Task& task);

// If so, it must wait for that to be given back.
bool has_lent_source(Roster& roster, const Task& task);

// A lookup sees what was committed before its event or with it. So a task reads only up to here,
// where the first of its sources stands. One that is paused, has failed, is put off or has `every`
// is not waited for.
stream::Place sources_reach(Roster& roster, const Task& task);

// Whether a task is to be put off, because it writes to a stream in which a running query further
// down its chain is max_backlog events behind.
bool would_overfill(Roster& roster, const Task& task);

}  // namespace weir::runtime
