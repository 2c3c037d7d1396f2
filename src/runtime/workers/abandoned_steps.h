// A worker that is terminated in a query's turn leaves word of that for the next ones. They would
// otherwise begin with the same step, and if that query is why, no other would ever get further.
#pragma once

#include "runtime/steps/task.h"

namespace weir::runtime {

// As the worker exits.
void note_abandoned_step(Oid query);

// Once the query has committed a step.
void forget_abandoned_step(Oid query);

// Treats any as an error of the task, which is reported if its turn was long or it is one of
// several. Outside a transaction. Throws.
void recall_abandoned_step(Task& task);

}  // namespace weir::runtime
