// The heap's own update, whose arguments differ between versions.
#pragma once

#include "pg/server.h"

extern "C" {
#include "access/heapam.h"
}

namespace weir::pg {

// Makes no index entries. Raises.
inline void update_heap_row(Relation table, ItemPointer old, HeapTuple row) {
#if PG_VERSION_NUM >= 160000
  TU_UpdateIndexes indexes = TU_All;
  simple_heap_update(table, old, row, &indexes);
#else
  simple_heap_update(table, old, row);
#endif
}

}  // namespace weir::pg
