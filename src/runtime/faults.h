// Whose fault an error is, and finding the row that is to blame.
#pragma once

#include "engine/batch.h"
#include "pg/transaction.h"
#include "pg/workspace.h"

namespace weir::runtime {

// Whether the values caused it, so that they would cause it again and other values need not.
bool is_fault_of_data(const pg::Error& error);

// Whether it came of meeting another transaction, and says nothing about the query.
bool is_conflict(const pg::Error& error);

// Runs `attempt(rows)` in a subtransaction. If the data makes it fail, calls `recover(error)`,
// which may throw to give up, and tries each half in turn, down to `blame(row, error)` for a single
// row.
template <typename Attempt, typename Recover, typename Blame>
void isolate_faults(engine::Selection rows, pg::Workspace& workspace, const Attempt& attempt,
                    const Recover& recover, const Blame& blame) {
  if (const auto error = pg::try_subtransaction([&] { attempt(rows); })) {
    workspace.reset();
    if (!is_fault_of_data(*error)) throw pg::Error(*error);
    recover(*error);
    if (rows.size() == 1) return blame(rows[0], *error);
  } else {
    return;
  }
  isolate_faults(rows.first(rows.size() / 2), workspace, attempt, recover, blame);
  isolate_faults(rows.subspan(rows.size() / 2), workspace, attempt, recover, blame);
}

}  // namespace weir::runtime
