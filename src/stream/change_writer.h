// Writes a relation's rows to its change log (catalog/change_log.h), as events of this transaction.
#pragma once

#include "pg/transaction.h"
#include "stream/writer.h"

extern "C" {
#include "access/table.h"
#include "access/tableam.h"
}

namespace weir::stream {

// It lives in the memory context that it was made in, and raises.
class ChangeWriter {
 public:
  // The rows that it is given begin with the first `count` attributes of `relation`, which is the
  // log's own or one of its partitions.
  ChangeWriter(Oid log, Oid relation, int count);

  [[nodiscard]] Oid log() const { return log_; }

  void write(TupleTableSlot* row, int diff);

  // Adds the event to a batch of this format instead. Throws too.
  void append(engine::BatchBuilder& builder, TupleTableSlot* row, int diff);
  [[nodiscard]] const EventFormat& format() const { return format_; }

  // Whether the log would have the same bytes for both.
  bool are_same(TupleTableSlot* one, TupleTableSlot* other) const;

 private:
  struct Column {
    int in_row;  // both from 0
    int in_log;
  };

  void fill(TupleTableSlot* row, int diff);

  Oid log_;
  catalog::StreamOptions options_;
  EventFormat format_;
  pg::Array<Column> columns_;
  pg::Array<Datum> values_;
  pg::Array<bool> nulls_;
  MemoryContext garbage_;
};

// Calls `visit(slot)` on each row that the table itself has now, at any isolation level. Raises.
template <typename Visit>
void each_present_row(Oid table, Visit visit) {
  Relation relation = table_open(table, AccessShareLock);
  Snapshot snapshot =
      pg::with_latest_snapshot([] { return RegisterSnapshot(GetActiveSnapshot()); });
  TupleTableSlot* row = table_slot_create(relation, nullptr);
  TableScanDesc scan = table_beginscan_strat(relation, snapshot, 0, nullptr, true, false);
  while (table_scan_getnextslot(scan, ForwardScanDirection, row)) {
    CHECK_FOR_INTERRUPTS();
    visit(row);
  }
  table_endscan(scan);
  ExecDropSingleTupleTableSlot(row);
  UnregisterSnapshot(snapshot);
  table_close(relation, NoLock);
}

// All rows of a table, which the caller has locked against writers, come or leave. Raises.
void log_table(Oid log, Oid table, int diff);

}  // namespace weir::stream
