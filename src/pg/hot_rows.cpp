#include "pg/hot_rows.h"

#include <array>

#include "pg/compat_heap.h"
#include "pg/memory.h"

extern "C" {
#include "access/heapam.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "executor/tuptable.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"
}

namespace weir::pg {

void update_with_same_keys(Relation table, ItemPointerData old, HeapTuple row) {
  update_heap_row(table, &old, row);
  if (HeapTupleIsHeapOnly(row)) return;

  CatalogIndexState indexes = CatalogOpenIndexes(table);
  TupleTableSlot* slot = MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsHeapTuple);
  ExecStoreHeapTuple(row, slot, false);
  for (int i = 0; i < indexes->ri_NumIndices; ++i) {
    IndexInfo* index = indexes->ri_IndexRelationInfo[i];
    if (!index->ii_ReadyForInserts) continue;
    std::array<Datum, INDEX_MAX_KEYS> values{};
    std::array<bool, INDEX_MAX_KEYS> nulls{};
    FormIndexDatum(index, slot, nullptr, values.data(), nulls.data());
    index_insert(indexes->ri_IndexRelationDescs[i], values.data(), nulls.data(), &row->t_self,
                 table, UNIQUE_CHECK_NO, true, index);
  }
  ExecDropSingleTupleTableSlot(slot);
  CatalogCloseIndexes(indexes);
}

ItemPointerData follow_updates(Relation table, ItemPointerData place, Snapshot snapshot) {
  if (!ItemPointerIsValid(&place)) return place;
  TableScanDesc scan = table_beginscan_tid(table, snapshot);
  if (table_tuple_tid_valid(scan, &place)) table_tuple_get_latest_tid(scan, &place);
  table_endscan(scan);
  return place;
}

Snapshot any_version_in(Oid table) {
  Relation relation = table_open(table, AccessShareLock);
  auto* snapshot = make<SnapshotData>();
  InitNonVacuumableSnapshot(*snapshot, GlobalVisTestFor(relation));
  table_close(relation, NoLock);
  return snapshot;
}

}  // namespace weir::pg
