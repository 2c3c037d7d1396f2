// A step: one transaction in which some queries, all at the same place in the same streams, read on
// together. It commits their positions, states, results and dead letters, or none of them; that is
// all there is to exactly-once, and to recovery.
#pragma once

#include <span>

#include "runtime/steps/slice.h"
#include "runtime/workers/roster.h"

namespace weir::runtime {

// An error rolls the step back, and its task is set to be tried again as befits the error. So each
// call gets further, changes how a task will be tried, or puts it off. It throws only an error that
// it could not record. All that was committed by `wall` must have its place: a task that reaches
// the heads is told the streams' times as of then. They read up to `limit`, which is not past what
// is due. Returns whether the step has written to a stream.
bool run_step(Roster& roster, std::span<Task* const> tasks, stream::Place limit, TimestampTz wall,
              const Rivalry& rivalry);

}  // namespace weir::runtime
