// The difference of two results: both are sorted by the bytes that their rows have in the log,
// which needs no equality of their types, and takes no more memory than a sort may have.

#include "pg/rows.h"
#include "runtime/operator.h"
#include "runtime/tables/result_log.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"
}

namespace weir::runtime {
namespace {

// The places of rows, by a key. All of it raises.
class SortedPlaces {
 public:
  SortedPlaces() {
    TupleDesc columns = CreateTemplateTupleDesc(2);
    TupleDescInitEntry(columns, 1, "key", BYTEAOID, -1, 0);
    TupleDescInitEntry(columns, 2, "place", TIDOID, -1, 0);
    slot_ = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
    AttrNumber key = 1;
    Oid less = lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr;
    Oid collation = InvalidOid;
    bool nulls_first = false;
    sort_ = tuplesort_begin_heap(columns, 1, &key, &less, &collation, &nulls_first,
                                 std::max(state_memory / 3, 64), nullptr, TUPLESORT_NONE);
  }

  void add(std::string_view key, ItemPointerData place) {
    ExecClearTuple(slot_);
    const Datum bytes = pg::bytea_datum(key).value;
    slot_->tts_values[0] = bytes;
    slot_->tts_values[1] = PointerGetDatum(&place);
    slot_->tts_isnull[0] = slot_->tts_isnull[1] = false;
    tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(slot_));
    pfree(DatumGetPointer(bytes));
  }

  // After sort(), it stands on the first.
  void sort() {
    tuplesort_performsort(sort_);
    advance();
  }
  void advance() {
    CHECK_FOR_INTERRUPTS();
    if (tuplesort_gettupleslot(sort_, true, false, slot_, nullptr)) slot_getallattrs(slot_);
  }
  [[nodiscard]] bool is_done() const { return TTS_EMPTY(slot_); }
  [[nodiscard]] std::string_view key() const { return pg::bytes_of(slot_->tts_values[0]); }
  [[nodiscard]] ItemPointerData place() const {
    return *reinterpret_cast<ItemPointer>(DatumGetPointer(slot_->tts_values[1]));
  }

  void end() {
    ExecDropSingleTupleTableSlot(slot_);
    tuplesort_end(sort_);
  }

 private:
  TupleTableSlot* slot_;
  Tuplesortstate* sort_;
};

SortedPlaces shown_rows(ResultLog& result) {
  engine::BatchBuilder builder;
  for (const engine::Layout layout : result.writer().format().layouts()) builder.add_column(layout);
  std::string image;
  return pg::call([&] {
    SortedPlaces rows;
    stream::each_present_row(result.table(), [&](TupleTableSlot* row) {
      if (!result.is_shown(row)) return;
      result.writer().append(builder, row, 1);
      image.clear();
      builder.encode(0, 1, image);
      builder.truncate(0);
      rows.add(image, row->tts_tid);
    });
    rows.sort();
    return rows;
  });
}

// Calls `visit(write)`, where `write(place)` logs a row. Raises.
template <typename Visit>
void log_places(ResultLog& result, int diff, Visit visit) {
  Relation table = table_open(result.table(), AccessShareLock);
  TupleTableSlot* row = table_slot_create(table, nullptr);
  visit([&](ItemPointerData place) {
    if (!table_tuple_fetch_row_version(table, &place, SnapshotSelf, row))
      elog(ERROR, "a row of %s is missing", RelationGetRelationName(table));
    result.note(row, diff);
  });
  ExecDropSingleTupleTableSlot(row);
  table_close(table, NoLock);
}

}  // namespace

void log_difference(ResultLog& before, ResultLog& after) {
  SortedPlaces old_rows = shown_rows(before);
  SortedPlaces new_rows = shown_rows(after);
  pg::call([&] {
    SortedPlaces coming;
    log_places(before, -1, [&](auto write) {
      while (!old_rows.is_done() || !new_rows.is_done()) {
        const int order = old_rows.is_done()   ? 1
                          : new_rows.is_done() ? -1
                                               : old_rows.key().compare(new_rows.key());
        if (order < 0) write(old_rows.place());
        if (order > 0) coming.add("", new_rows.place());
        if (order <= 0) old_rows.advance();
        if (order >= 0) new_rows.advance();
      }
    });
    log_places(after, 1, [&](auto write) {
      for (coming.sort(); !coming.is_done(); coming.advance()) write(coming.place());
    });
    for (SortedPlaces* each : {&old_rows, &new_rows, &coming}) each->end();
  });
}

}  // namespace weir::runtime
