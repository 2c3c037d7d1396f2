// Pushes rows into a chain of operators so that one which fails is left out, and the rest count.
//
// That is cheap as long as a row fails before it has changed a state. If it fails later, its error
// is thrown, unless the step is careful: then all changes are written as they are made, so that a
// rollback can undo them.
#pragma once

#include <functional>

#include "runtime/operator.h"

namespace weir::runtime {

void feed(Operator& first, const engine::Batch& batch, Context& context, engine::Arena& arena,
          const std::function<void(engine::Row, const pg::Error&)>& blame);

// For rows that an operator has held. One that fails as it comes is a dead letter, or pauses the
// query. It fails in the same way if it is taken back, and that is no news.
void pass_on(Operator& next, const engine::Batch& batch, Context& context, engine::Arena& arena);

// What becomes of one that has failed.
void reject_held_row(const engine::Batch& batch, engine::Row row, const pg::Error& error,
                     Context& context);

// For rows that can leave. They rise with arrival, also across restarts.
engine::Column new_row_ids(const engine::Batch& batch, engine::Arena& arena);

// The same rows, leaving.
engine::Batch leaving(engine::Batch batch, engine::Arena& arena);

}  // namespace weir::runtime
