// Reading a row from where it was last seen, without an index.
#pragma once

#include "pg/rows.h"

extern "C" {
#include "access/heapam.h"
#include "storage/bufmgr.h"
}

namespace weir::pg {

// Visits the row that the snapshot sees at a place, if there is one. Any place will do, so it is
// for `visit` to check that this is the row it wants. Raises.
template <typename Visit>
void visit_guessed_row(Relation table, ItemPointerData place, Snapshot snapshot, Visit visit) {
  if (!ItemPointerIsValid(&place) || table->rd_tableam != GetHeapamTableAmRoutine() ||
      ItemPointerGetBlockNumber(&place) >= RelationGetNumberOfBlocks(table)) {
    return;
  }
  HeapTupleData tuple;
  tuple.t_self = place;
  Buffer buffer = InvalidBuffer;
  if (!heap_fetch(table, snapshot, &tuple, &buffer, false)) return;
  visit(RowView{table, &tuple});
  ReleaseBuffer(buffer);
}

}  // namespace weir::pg
