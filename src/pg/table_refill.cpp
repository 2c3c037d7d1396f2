#include "pg/table_refill.h"

#include "pg/transaction.h"

extern "C" {
#include "access/heapam.h"
#include "access/multixact.h"
#include "access/xact.h"
#include "commands/cluster.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
}

namespace weir::pg {
namespace {

void copy_frozen(Relation from, Relation to) {
  constexpr int kOptions = TABLE_INSERT_FROZEN | TABLE_INSERT_SKIP_FSM;
  BulkInsertState bulk = GetBulkInsertState();
  TableScanDesc scan = table_beginscan(from, GetActiveSnapshot(), 0, nullptr);
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "pg_weir row", ALLOCSET_DEFAULT_SIZES);
  for (HeapTuple row = nullptr; (row = heap_getnext(scan, ForwardScanDirection)) != nullptr;) {
    CHECK_FOR_INTERRUPTS();
    MemoryContext outer = MemoryContextSwitchTo(scratch);
    heap_insert(to, heap_copytuple(row), GetCurrentCommandId(true), kOptions, bulk);
    MemoryContextSwitchTo(outer);
    MemoryContextReset(scratch);
  }
  MemoryContextDelete(scratch);
  table_endscan(scan);
  FreeBulkInsertState(bulk);
}

}  // namespace

void refill_table(Oid table, Oid source) {
  Relation old = table_open(table, AccessExclusiveLock);
  const Oid tablespace = old->rd_rel->reltablespace;
  const Oid method = old->rd_rel->relam;
  const bool is_empty = RelationGetNumberOfBlocks(old) == 0;
  table_close(old, NoLock);
  if (is_empty && table == source) return;

  const Oid copy =
      make_new_heap(table, tablespace, method, RELPERSISTENCE_PERMANENT, AccessExclusiveLock);
  Relation from = table_open(source, AccessShareLock);
  Relation to = table_open(copy, AccessExclusiveLock);
  with_latest_snapshot([&] { copy_frozen(from, to); });
  table_close(to, NoLock);
  table_close(from, NoLock);
  finish_heap_swap(table, copy, false, false, false, true, RecentXmin, ReadNextMultiXactId(),
                   RELPERSISTENCE_PERMANENT);
  CommandCounterIncrement();
}

}  // namespace weir::pg
