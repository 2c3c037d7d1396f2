#include "pg/rows.h"

#include "pg/compat.h"

extern "C" {
#include "access/heapam.h"
#include "catalog/indexing.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
}

namespace weir::pg {

NullableDatum text_datum(const char* text) {
  return text == nullptr ? kNull : datum(CStringGetTextDatum(text));
}

NullableDatum bytea_datum(std::string_view bytes) {
  auto* value = static_cast<bytea*>(palloc(VARHDRSZ + bytes.size()));
  SET_VARSIZE(value, VARHDRSZ + bytes.size());
  bytes.copy(VARDATA(value), bytes.size());
  return datum(PointerGetDatum(value));
}

std::string_view bytes_of(Datum value) {
  const bytea* bytes = DatumGetByteaPP(value);
  return {VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)};
}

HeapTuple form_row(TupleDesc descriptor, std::initializer_list<NullableDatum> values) {
  constexpr std::size_t kMostColumns = 16;
  if (values.size() > kMostColumns || descriptor->natts != static_cast<int>(values.size())) {
    elog(ERROR, "an object of pg_weir does not have the expected columns");
  }
  Datum datums[kMostColumns];
  bool nulls[kMostColumns];
  for (std::size_t i = 0; const NullableDatum& value : values) {
    datums[i] = value.value;
    nulls[i++] = value.isnull;
  }
  return heap_form_tuple(descriptor, datums, nulls);
}

void insert_row(Oid table, std::initializer_list<NullableDatum> values) {
  Relation relation = table_open(table, RowExclusiveLock);
  HeapTuple tuple = form_row(RelationGetDescr(relation), values);
  CatalogTupleInsert(relation, tuple);
  heap_freetuple(tuple);
  table_close(relation, NoLock);
}

ScanKeyData index_key(AttrNumber position, StrategyNumber strategy, RegProcedure test,
                      Datum value) {
  ScanKeyData key;
  ScanKeyInit(&key, position, strategy, test, value);
  return key;
}

char* RowView::string(int column) const {
  const NullableDatum value = at(column);
  return value.isnull ? nullptr : TextDatumGetCString(value.value);
}

OrderedScan::OrderedScan(Oid table, Oid index, std::initializer_list<ScanKeyData> keys,
                         Snapshot snapshot)
    : table_(table_open(table, AccessShareLock)),
      index_(index_open(index, AccessShareLock)),
      scan_(begin_index_scan(table_, index_, snapshot, static_cast<int>(keys.size()))),
      slot_(table_slot_create(table_, nullptr)) {
  restart(keys);
}

void OrderedScan::restart(std::initializer_list<ScanKeyData> keys) {
  index_rescan(scan_, const_cast<ScanKey>(keys.begin()), static_cast<int>(keys.size()), nullptr, 0);
}

RowView OrderedScan::next() {
  if (!index_getnext_slot(scan_, ForwardScanDirection, slot_)) return {table_, nullptr};
  return {table_, ExecFetchSlotHeapTuple(slot_, false, nullptr)};
}

void OrderedScan::end() {
  ExecDropSingleTupleTableSlot(slot_);
  index_endscan(scan_);
  index_close(index_, NoLock);
  table_close(table_, NoLock);
}

void prune_page(Relation table, BlockNumber block) {
  const Buffer buffer = ReadBuffer(table, block);
  heap_page_prune_opt(table, buffer);
  ReleaseBuffer(buffer);
}

}  // namespace weir::pg
