#include "runtime/tables/table_writer.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "catalog/schema.h"
#include "pg/compat.h"
#include "pg/rows.h"
#include "runtime/tables/result_log.h"

extern "C" {
#include "access/xact.h"
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

// The row that is at a place, in a slot of the table's. Raises.
TupleTableSlot* fetch(Relation table, ItemPointerData place, TupleTableSlot* slot) {
  if (!table_tuple_fetch_row_version(table, &place, SnapshotSelf, slot))
    elog(ERROR, "a row of %s is missing", RelationGetRelationName(table));
  return slot;
}

// All of it raises.
class Writer {
 public:
  Writer(Oid table, std::span<const engine::Column> columns, ItemPointerData* places)
      : table_(table_open(table, RowExclusiveLock)),
        executor_(CreateExecutorState()),
        columns_(columns),
        places_(places),
        outer_(MemoryContextSwitchTo(executor_->es_query_cxt)),
        target_(makeNode(ResultRelInfo)),
        log_(ResultLog::of_table(table)) {
    if (log_ != nullptr) old_row_ = table_slot_create(table_, &executor_->es_tupleTable);
    InitResultRelInfo(target_, table_, 0, nullptr, 0);
    ExecOpenIndices(target_, false);
  }

  void write(engine::Row row) {
    TupleTableSlot* slot = fill_slot(row);
    if (places_ == nullptr || !ItemPointerIsValid(&places_[row])) {
      if (log_ != nullptr) log_->note(slot, 1);
      waiting_rows_[waiting_++] = row;
      if (waiting_ == kInsertedAtOnce) insert_waiting();
      return;
    }
    const BlockNumber block = ItemPointerGetBlockNumber(&places_[row]);
    if (block != std::exchange(pruned_, block)) pg::prune_page(table_, block);
    if (log_ != nullptr) {
      log_->note_update(fetch(table_, places_[row], old_row_), slot);
      ExecClearTuple(old_row_);  // its pin would keep the page from being pruned
    }
    pg::update_row(target_, &places_[row], slot, executor_);
    places_[row] = slot->tts_tid;
    ResetPerTupleExprContext(executor_);
  }

  void finish() {
    insert_waiting();
    ExecResetTupleTable(executor_->es_tupleTable, false);
    ExecCloseIndices(target_);
    MemoryContextSwitchTo(outer_);
    FreeExecutorState(executor_);
    table_close(table_, NoLock);
    CommandCounterIncrement();
  }

 private:
  static constexpr int kInsertedAtOnce = 128;

  TupleTableSlot* fill_slot(engine::Row row) {
    TupleTableSlot*& slot = slots_[waiting_];
    if (slot == nullptr) slot = table_slot_create(table_, &executor_->es_tupleTable);
    ExecClearTuple(slot);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      slot->tts_values[i] = columns_[i].values[row];
      slot->tts_isnull[i] = columns_[i].is_null(row);
    }
    return ExecStoreVirtualTuple(slot);
  }

  void insert_waiting() {
    if (waiting_ == 0) return;
    CHECK_FOR_INTERRUPTS();
    table_multi_insert(table_, slots_.data(), waiting_, GetCurrentCommandId(true), 0, nullptr);
    for (int i = 0; i < waiting_; ++i) {
      pg::insert_index_entries(target_, slots_[i], executor_);
      if (places_ != nullptr) places_[waiting_rows_[i]] = slots_[i]->tts_tid;
      ResetPerTupleExprContext(executor_);
    }
    waiting_ = 0;
  }

  Relation table_;
  EState* executor_;
  std::span<const engine::Column> columns_;
  ItemPointerData* places_;
  MemoryContext outer_;
  ResultRelInfo* target_;
  ResultLog* log_;
  TupleTableSlot* old_row_ = nullptr;
  std::array<TupleTableSlot*, kInsertedAtOnce> slots_ = {};
  std::array<engine::Row, kInsertedAtOnce> waiting_rows_ = {};
  int waiting_ = 0;
  BlockNumber pruned_ = InvalidBlockNumber;
};

}  // namespace

void erase_row(Relation table, ItemPointerData place) {
  if (ResultLog* log = ResultLog::of_table(RelationGetRelid(table))) {
    TupleTableSlot* slot = table_slot_create(table, nullptr);
    log->note(fetch(table, place, slot), -1);
    ExecDropSingleTupleTableSlot(slot);
  }
  simple_table_tuple_delete(table, &place, SnapshotSelf);
}

Oid find_table(const char* storage, const plan::TableLayout& layout) {
  const Oid table =
      catalog::internal_relation(catalog::storage_relation_name(storage, layout.purpose));
  Relation relation = table_open(table, AccessShareLock);
  TupleDesc descriptor = RelationGetDescr(relation);
  bool fits = descriptor->natts == layout.columns.size();
  for (int i = 0; fits && i < descriptor->natts; ++i) {
    fits = getBaseType(TupleDescAttr(descriptor, i)->atttypid) == layout.columns[i].type.base;
  }
  if (!fits) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("table %s does not fit the query that it belongs to",
                   catalog::qualified_name(table)),
            errhint("Drop the continuous view, and create it again."));
  }
  table_close(relation, NoLock);
  return table;
}

Oid find_state_table(const char* storage, int table) {
  return catalog::internal_relation(
      catalog::storage_relation_name(storage, plan::state_purpose(table)));
}

Oid find_state_index(const char* storage, int table, int index) {
  return catalog::internal_relation(
      catalog::storage_relation_name(storage, plan::state_purpose(table, index)));
}

std::uint64_t pack_place(const ItemPointerData& place) {
  std::uint64_t packed = 0;
  std::memcpy(&packed, &place, sizeof place);
  return packed;
}

ItemPointerData unpack_place(std::uint64_t packed) {
  ItemPointerData place;
  std::memcpy(&place, &packed, sizeof place);
  return place;
}

void write_rows(Oid table, std::span<const engine::Column> columns, engine::Selection rows,
                ItemPointerData* places) {
  pg::call([&] {
    Writer writer(table, columns, places);
    for (const engine::Row row : rows) writer.write(row);
    writer.finish();
  });
}

void erase_rows(Oid table, std::span<const ItemPointerData> places) {
  pg::call([&] {
    Relation relation = table_open(table, RowExclusiveLock);
    for (const ItemPointerData place : places) {
      CHECK_FOR_INTERRUPTS();
      erase_row(relation, place);
    }
    table_close(relation, NoLock);
    CommandCounterIncrement();
  });
}

void erase_rows(Oid table, std::span<const std::uint64_t> packed_places) {
  std::vector<ItemPointerData> places(packed_places.size());
  std::ranges::transform(packed_places, places.begin(), unpack_place);
  erase_rows(table, places);
}

std::size_t erase_rows(Oid table, Oid index, std::initializer_list<ScanKeyData> keys) {
  return pg::call([&] {
    Relation relation = table_open(table, RowExclusiveLock);
    std::size_t count = 0;
    pg::scan_in_order({table, index, keys, SnapshotSelf}, [&](pg::RowView row) {
      erase_row(relation, row.tuple->t_self);
      ++count;
      return true;
    });
    table_close(relation, NoLock);
    CommandCounterIncrement();
    return count;
  });
}

}  // namespace weir::runtime
