#include "pg/transaction.h"

extern "C" {
#include "access/xact.h"
}

namespace weir::pg {
namespace detail {

void begin_transaction() {
  call([] {
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
  });
}

void commit_transaction() {
  call([] {
    PopActiveSnapshot();
    CommitTransactionCommand();
  });
}

void abort_transaction() { call(AbortOutOfAnyTransaction); }

Savepoint begin_subtransaction() {
  const Savepoint savepoint{CurrentMemoryContext, CurrentResourceOwner};
  call([] { BeginInternalSubTransaction(nullptr); });
  MemoryContextSwitchTo(savepoint.memory);
  return savepoint;
}

void end_subtransaction(Savepoint savepoint, bool commit) {
  call(commit ? ReleaseCurrentSubTransaction : RollbackAndReleaseCurrentSubTransaction);
  MemoryContextSwitchTo(savepoint.memory);
  CurrentResourceOwner = savepoint.resources;
}

}  // namespace detail

void push_latest_snapshot() {
  // A parallel operation may take no new snapshot.
  if (IsInParallelMode()) {
    PushActiveSnapshot(GetActiveSnapshot());
    return;
  }
  CommandCounterIncrement();
  PushActiveSnapshot(GetLatestSnapshot());
}

void renew_snapshot() {
  PopActiveSnapshot();
  push_latest_snapshot();
}

}  // namespace weir::pg
