// Keeps in memory the rows that an upsert updates in one step.
//
// A transaction cannot prune the versions that it has itself replaced, and each probe of a key
// passes them all, so n updates of one row would take n² time. Here the executor gets only the rows
// that are new or change a key. A row that is in the way is locked, and updates are applied to a
// copy of it, with the statement's own expressions and the table's constraints. The copy is written
// once. The table's change logs are still told of each update.
//
// Methods raise.
#pragma once

#include <span>

#include "pg/memory.h"
#include "runtime/transforms/recent_versions.h"

extern "C" {
#include "nodes/execnodes.h"
#include "utils/hsearch.h"
}

namespace weir::runtime {

class UpsertCache {
 public:
  // Whether nothing could tell that the versions in between were never written. Both must hold,
  // the second for the target and for each of its partitions.
  static bool suits(const Query* insert);
  static bool suits(Relation table);

  // A statement's changes are kept or undone with its subtransaction. The last cannot fail.
  void begin_statement(ModifyTableState* statement);
  void keep_statement();
  void undo_statement();

  // Returns false if the row is for the executor.
  bool absorb(TupleTableSlot* row);

  void flush();
  void discard();
  [[nodiscard]] bool empty() const { return entries_ == nullptr; }
  [[nodiscard]] std::size_t bytes() const { return empty() ? 0 : memory_.bytes(); }

 private:
  struct Place;
  struct Entry;
  struct Shortcut;
  struct Table;

  bool apply(const Table& table, TupleTableSlot* row);
  Table& table_for(TupleTableSlot* row);
  Entry* entry_by_shortcut(const Table& table, uint32 hash, TupleTableSlot* row);
  Entry* entry_by_table(const Table& table, uint32 hash, TupleTableSlot* row);
  Entry* entry_for(const Place& place);
  void set(Entry& entry, HeapTuple row);
  void write(std::span<Entry* const> entries);

  pg::OwnedContext memory_{"pg_weir upserts"};
  HTAB* entries_ = nullptr;
  HTAB* shortcuts_ = nullptr;
  Entry* changed_ = nullptr;  // a chain of those that the statement has changed
  RecentVersions recent_;

  // These last for the statement.
  ModifyTableState* statement_ = nullptr;
  List* tables_ = NIL;
  bool owes_changes_ = false;  // the executor's last row has yet to be logged
};

}  // namespace weir::runtime
