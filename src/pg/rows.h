// Direct access to the rows of our own plain tables, without the planner. All of it raises, and
// keeps its locks to the end of the transaction.
#pragma once

#include <initializer_list>
#include <span>

#include "pg/server.h"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/skey.h"
#include "access/table.h"
#include "utils/rel.h"
}

namespace weir::pg {

inline constexpr NullableDatum kNull{0, true};
inline NullableDatum datum(Datum value) { return {value, false}; }
inline NullableDatum datum(int64 value) { return {Int64GetDatum(value), false}; }
NullableDatum text_datum(const char* text);  // null for a null pointer
NullableDatum bytea_datum(std::string_view bytes);

// The bytes of a bytea, detoasted into the current memory context if need be.
std::string_view bytes_of(Datum value);

HeapTuple form_row(TupleDesc descriptor, std::initializer_list<NullableDatum> values);
void insert_row(Oid table, std::initializer_list<NullableDatum> values);

// A condition on the column at `position`, from 1, of a btree index.
ScanKeyData index_key(AttrNumber position, StrategyNumber strategy, RegProcedure test, Datum value);

struct RowView {
  Relation table;
  HeapTuple tuple;

  // Columns count from 1.
  [[nodiscard]] NullableDatum at(int column) const {
    NullableDatum result;
    result.value = heap_getattr(tuple, column, RelationGetDescr(table), &result.isnull);
    return result;
  }
  // These read a null as zero, or as a null pointer.
  [[nodiscard]] int64 number(int column) const { return DatumGetInt64(at(column).value); }
  [[nodiscard]] Oid oid(int column) const { return DatumGetObjectId(at(column).value); }
  [[nodiscard]] char* string(int column) const;
};

// A scan of a table in the order of one of its indexes.
class OrderedScan {
 public:
  OrderedScan(Oid table, Oid index, std::initializer_list<ScanKeyData> keys, Snapshot snapshot);

  // With as many keys as before.
  void restart(std::initializer_list<ScanKeyData> keys);

  // The row is good until the next call. Its tuple is null at the end.
  RowView next();
  void end();

 private:
  Relation table_;
  Relation index_;
  IndexScanDesc scan_;
  TupleTableSlot* slot_;
};

// Calls `visit(RowView)` on each row in turn, for as long as it returns true.
template <typename Visit>
void scan_in_order(OrderedScan scan, Visit visit) {
  for (RowView row = scan.next(); row.tuple != nullptr && visit(row); row = scan.next()) {
    CHECK_FOR_INTERRUPTS();
  }
  scan.end();
}

// Frees the space of a page's dead row versions, as a scan would on its way to a row. Updating by
// TID passes no scan, and without this could not stay on the page.
void prune_page(Relation table, BlockNumber block);

}  // namespace weir::pg
