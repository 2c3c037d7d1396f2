#include "runtime/transforms/upsert_cache.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "pg/compat.h"
#include "pg/compat_insert.h"
#include "pg/hash_table.h"
#include "runtime/transforms/index_columns.h"
#include "runtime/transforms/insert_source.h"
#include "stream/capture.h"
#include "stream/change_writer.h"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/execPartition.h"
#include "utils/lsyscache.h"
}

namespace weir::runtime {

// Of a version in a table. It has no padding, being the key of a hash table.
struct UpsertCache::Place {
  Oid table;
  BlockNumber block;
  uint32 offset;

  [[nodiscard]] ItemPointerData pointer() const {
    ItemPointerData result;
    ItemPointerSet(&result, block, offset);
    return result;
  }
};

struct UpsertCache::Entry {
  Place place;
  HeapTuple row;               // null if that version is the latest
  std::optional<uint32> hash;  // of its shortcut

  bool is_changed;
  HeapTuple before;
  Entry* next_changed;
};

// Saves probing the indexes. A row has been seen to conflict with the entry's, and had the same
// bytes in the columns that decide that; so any other row with those bytes does too.
struct UpsertCache::Shortcut {
  uint32 hash;
  Entry* entry;
};

// The target, or one of its partitions.
struct UpsertCache::Table {
  ResultRelInfo* target;
  bool is_cached;
  TupleTableSlot* stored;
  TupleTableSlot* existing;
  Bitmapset* keys;
  Bitmapset* arbiters;  // the columns that decide which row a new one conflicts with
  List* logs;           // of ChangeWriter
};

namespace {

// A system column would show the version in the table, and a user's function might read it.
bool may_see_table(Node* node, Index /*depth*/) {
  const auto is_users = [](Oid function, void*) {
    return function >= FirstNormalObjectId && func_volatile(function) != PROVOLATILE_IMMUTABLE;
  };
  return IsA(node, SubLink) || (IsA(node, Var) && pg::as<Var>(node)->varattno < 0) ||
         check_functions_in_node(node, is_users, nullptr);
}

std::span<const Trigger> triggers_of(Relation table) {
  if (table->trigdesc == nullptr) return {};
  return {table->trigdesc->triggers, static_cast<std::size_t>(table->trigdesc->numtriggers)};
}

// Keeps other transactions from changing the version in the slot. False if one already has.
bool claim_row(ResultRelInfo* target, TupleTableSlot* stored, EState* executor) {
  HeapTuple version = ExecFetchSlotHeapTuple(stored, false, nullptr);
  if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(version->t_data))) return true;
  ItemPointerData place = stored->tts_tid;
  TM_FailureData failure;
  return table_tuple_lock(target->ri_RelationDesc, &place, executor->es_snapshot, stored,
                          executor->es_output_cid, ExecUpdateLockMode(executor, target),
                          LockWaitBlock, 0, &failure) == TM_Ok;
}

List* change_writers(Relation table) {
  List* writers = NIL;
  for (const Trigger& trigger : triggers_of(table)) {
    if (!TRIGGER_FOR_ROW(trigger.tgtype) || !stream::is_capture(trigger)) continue;
    const Oid log = stream::log_of_capture(trigger, RelationGetRelid(table));
    if (!OidIsValid(log)) continue;
    writers =
        lappend(writers, pg::make(stream::ChangeWriter(log, RelationGetRelid(table),
                                                       RelationGetNumberOfAttributes(table))));
  }
  return writers;
}

}  // namespace

bool UpsertCache::suits(const Query* insert) {
  const OnConflictExpr* conflict = insert->onConflict;
  return conflict != nullptr && conflict->action == ONCONFLICT_UPDATE &&
         insert->withCheckOptions == NIL &&
         !pg::any_node(
             list_make3(insert->targetList, conflict->onConflictSet, conflict->onConflictWhere),
             may_see_table);
}

bool UpsertCache::suits(Relation table) {
  const auto cannot_tell = [](const Trigger& trigger) {
    return !(TRIGGER_FOR_INSERT(trigger.tgtype) || TRIGGER_FOR_UPDATE(trigger.tgtype)) ||
           RI_FKey_trigger_type(trigger.tgfoid) != RI_TRIGGER_NONE || stream::is_capture(trigger);
  };
  return (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ||
          table->rd_rel->relam == HEAP_TABLE_AM_OID) &&
         std::ranges::all_of(triggers_of(table), cannot_tell);
}

void UpsertCache::begin_statement(ModifyTableState* statement) {
  statement_ = statement;
  tables_ = NIL;
  owes_changes_ = false;
}

UpsertCache::Table& UpsertCache::table_for(TupleTableSlot* row) {
  EState* executor = statement_->ps.state;
  ResultRelInfo* target = statement_->resultRelInfo;
  if (PartitionTupleRouting* routing = statement_->mt_partition_tuple_routing)
    target = ExecFindPartition(statement_, target, routing, row, executor);
  for (Table* known : pg::each<Table>(tables_)) {
    if (known->target == target) return *known;
  }
  Relation relation = target->ri_RelationDesc;
  MemoryContext outer = MemoryContextSwitchTo(executor->es_query_cxt);
  if (target->ri_IndexRelationDescs == nullptr) ExecOpenIndices(target, true);
  // A partition has a slot of its own if its columns lie otherwise than its parent's.
  Table* table =
      pg::make(Table{target, suits(relation) && target->ri_PartitionTupleSlot == nullptr,
                     table_slot_create(relation, &executor->es_tupleTable),
                     ExecInitExtraTupleSlot(executor, RelationGetDescr(relation), &TTSOpsHeapTuple),
                     key_columns(target), arbiter_columns(target), change_writers(relation)});
  tables_ = lappend(tables_, table);
  MemoryContextSwitchTo(outer);
  return *table;
}

bool UpsertCache::absorb(TupleTableSlot* row) {
  EState* executor = statement_->ps.state;
  // Its trigger would fire at the end of the statement, after later changes had been logged here.
  if (owes_changes_) {
    AfterTriggerEndQuery(executor);
    AfterTriggerBeginQuery();
    advance_command(executor);
  }
  ResetPerTupleExprContext(executor);
  const Table& table = table_for(row);
  const bool is_applied = apply(table, row);
  owes_changes_ = !is_applied && table.logs != NIL;
  return is_applied;
}

bool UpsertCache::apply(const Table& table, TupleTableSlot* row) {
  EState* executor = statement_->ps.state;
  ResultRelInfo* target = table.target;
  if (!table.is_cached) {
    advance_command(executor);
    return false;
  }
  check_row(target, row, executor, CMD_INSERT);
  const uint32 hash = hash_columns(table.arbiters, row);
  Entry* entry = entry_by_shortcut(table, hash, row);
  if (entry == nullptr) entry = entry_by_table(table, hash, row);
  if (entry == nullptr) return false;

  ExprContext* values = statement_->ps.ps_ExprContext;
  ResetExprContext(values);
  values->ecxt_scantuple = table.existing;
  values->ecxt_innertuple = row;
  if (!ExecQual(target->ri_onConflict->oc_WhereClause, values)) return true;
  TupleTableSlot* updated = ExecProject(target->ri_onConflict->oc_ProjInfo);
  check_row(target, updated, executor, CMD_UPDATE);

  if (differ(table.keys, table.existing, updated)) {
    if (entry->row != nullptr) {
      ItemPointerData place = entry->place.pointer();
      advance_command(executor);
      pg::update_row(target, &place, ExecCopySlot(table.stored, table.existing), executor);
      set(*entry, nullptr);
    }
    advance_command(executor);
    return false;
  }
  for (auto* log : pg::each<stream::ChangeWriter>(table.logs)) {
    log->write(table.existing, -1);
    log->write(updated, 1);
  }
  MemoryContext outer = MemoryContextSwitchTo(memory_.get());
  set(*entry, ExecCopySlotHeapTuple(updated));
  MemoryContextSwitchTo(outer);
  return true;
}

// These two put the latest version of the row that is in the way into `table.existing`.
UpsertCache::Entry* UpsertCache::entry_by_shortcut(const Table& table, uint32 hash,
                                                   TupleTableSlot* row) {
  if (empty()) return nullptr;
  const auto* shortcut = static_cast<Shortcut*>(hash_search(shortcuts_, &hash, HASH_FIND, nullptr));
  if (shortcut == nullptr || shortcut->entry->row == nullptr ||
      shortcut->entry->place.table != RelationGetRelid(table.target->ri_RelationDesc)) {
    return nullptr;
  }
  ExecStoreHeapTuple(shortcut->entry->row, table.existing, false);
  return differ(table.arbiters, table.existing, row) ? nullptr : shortcut->entry;
}

// Null also if another transaction has just changed that row.
UpsertCache::Entry* UpsertCache::entry_by_table(const Table& table, uint32 hash,
                                                TupleTableSlot* row) {
  Relation relation = table.target->ri_RelationDesc;
  EState* executor = statement_->ps.state;
  ItemPointerData found;
  if (recent_.fetch(hash, relation, executor->es_snapshot, table.stored) &&
      !differ(table.arbiters, table.stored, row)) {
    found = table.stored->tts_tid;
  } else if (!pg::find_conflict(table.target, row, executor, &found) ||
             !table_tuple_fetch_row_version(relation, &found, SnapshotAny, table.stored)) {
    return nullptr;
  }
  if (!claim_row(table.target, table.stored, executor)) return nullptr;

  Entry* entry = entry_for({RelationGetRelid(relation), ItemPointerGetBlockNumber(&found),
                            ItemPointerGetOffsetNumber(&found)});
  ExecStoreHeapTuple(
      entry->row != nullptr ? entry->row : ExecFetchSlotHeapTuple(table.stored, false, nullptr),
      table.existing, false);
  if (!differ(table.arbiters, table.existing, row)) {
    static_cast<Shortcut*>(hash_search(shortcuts_, &hash, HASH_ENTER, nullptr))->entry = entry;
    entry->hash = hash;
  }
  return entry;
}

UpsertCache::Entry* UpsertCache::entry_for(const Place& place) {
  if (empty()) {
    shortcuts_ = pg::make_hash_table(sizeof(uint32), sizeof(Shortcut), memory_.get());
    entries_ = pg::make_hash_table(sizeof place, sizeof(Entry), memory_.get());
  }
  bool is_known = false;
  void* entry = hash_search(entries_, &place, HASH_ENTER, &is_known);
  return is_known ? static_cast<Entry*>(entry)
                  : new (entry) Entry{place, nullptr, {}, false, nullptr, nullptr};
}

void UpsertCache::set(Entry& entry, HeapTuple row) {
  HeapTuple old = std::exchange(entry.row, row);
  if (!std::exchange(entry.is_changed, true)) {
    entry.before = old;
    entry.next_changed = std::exchange(changed_, &entry);
  } else if (old != nullptr) {
    heap_freetuple(old);
  }
}

void UpsertCache::keep_statement() {
  for (; changed_ != nullptr; changed_ = changed_->next_changed) {
    if (changed_->before != nullptr) heap_freetuple(changed_->before);
    changed_->is_changed = false;
  }
}

void UpsertCache::undo_statement() {
  for (Entry* entry = changed_; entry != nullptr; entry = entry->next_changed)
    std::swap(entry->row, entry->before);
  keep_statement();
}

void UpsertCache::flush() {
  if (empty()) return;
  MemoryContext outer = MemoryContextSwitchTo(memory_.get());
  pg::Array<Entry*> entries;
  HASH_SEQ_STATUS all;
  hash_seq_init(&all, entries_);
  while (auto* entry = static_cast<Entry*>(hash_seq_search(&all))) {
    if (entry->row != nullptr) entries.push_back(entry);
  }
  MemoryContextSwitchTo(outer);
  std::ranges::sort(entries, {}, [](const Entry* entry) {
    return std::tuple(entry->place.table, entry->place.block, entry->place.offset);
  });
  CommandCounterIncrement();
  for (Entry** first = entries.begin(); first != entries.end();) {
    Entry** end = std::find_if(first, entries.end(), [&](const Entry* entry) {
      return entry->place.table != (*first)->place.table;
    });
    write({std::exchange(first, end), end});
  }
  CommandCounterIncrement();
  discard();
}

// They are of one table.
void UpsertCache::write(std::span<Entry* const> entries) {
  Relation table = table_open(entries[0]->place.table, RowExclusiveLock);
  EState* executor = CreateExecutorState();
  MemoryContext outer = MemoryContextSwitchTo(executor->es_query_cxt);
  auto* target = makeNode(ResultRelInfo);
  InitResultRelInfo(target, table, 0, nullptr, 0);
  ExecOpenIndices(target, false);
  TupleTableSlot* slot = table_slot_create(table, &executor->es_tupleTable);
  for (const Entry* entry : entries) {
    CHECK_FOR_INTERRUPTS();
    ItemPointerData old = entry->place.pointer();
    ExecForceStoreHeapTuple(entry->row, slot, false);
    pg::update_row(target, &old, slot, executor);
    if (entry->hash) recent_.remember(*entry->hash, *slot);
    ResetPerTupleExprContext(executor);
  }
  ExecResetTupleTable(executor->es_tupleTable, false);
  ExecCloseIndices(target);
  MemoryContextSwitchTo(outer);
  FreeExecutorState(executor);
  table_close(table, NoLock);
}

void UpsertCache::discard() {
  entries_ = shortcuts_ = nullptr;
  changed_ = nullptr;
  memory_.reset();
}

}  // namespace weir::runtime
