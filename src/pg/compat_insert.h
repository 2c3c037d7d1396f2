// As compat.h, for the parts of the executor that only a transform's INSERT uses.
#pragma once

#include "pg/server.h"

extern "C" {
#include "executor/executor.h"
}

namespace weir::pg {

// Finds the row that ON CONFLICT would meet, once any transaction that is writing it has ended.
inline bool find_conflict(ResultRelInfo* table, TupleTableSlot* row, EState* state,
                          ItemPointer found) {
#if PG_VERSION_NUM >= 180000
  ItemPointerData none;
  ItemPointerSetInvalid(&none);
  return !ExecCheckIndexConstraints(table, row, state, found, &none,
                                    table->ri_onConflictArbiterIndexes);
#else
  return !ExecCheckIndexConstraints(table, row, state, found, table->ri_onConflictArbiterIndexes);
#endif
}

}  // namespace weir::pg
