// Finds rows of a state table by key, through the indexes of plan/layout.h. All of it raises.
#pragma once

#include <span>

#include "engine/batch.h"
#include "plan/layout.h"

extern "C" {
#include "access/genam.h"
#include "executor/tuptable.h"
}

namespace weir::runtime {

// Computes the hash column.
class KeyHasher {
 public:
  explicit KeyHasher(const plan::TableLayout& layout);

  [[nodiscard]] int32 hash(std::span<const engine::Column> keys, engine::Row row) const;

  // The hash, or plan::kIndexedKey.
  [[nodiscard]] int32 stored_hash(std::span<const engine::Column> keys, engine::Row row) const;

 private:
  const plan::TableLayout* layout_;
  pg::Array<FmgrInfo*> functions_;  // null for a column that is left out
};

class KeyProbe {
 public:
  KeyProbe(Oid table, const char* storage, const plan::TableLayout& layout);

  // The row with this key as this transaction has left it, good until the next call; or null.
  TupleTableSlot* find(std::span<const engine::Column> keys, engine::Row row);
  void end();

 private:
  bool find_in_btree(std::span<const engine::Column> keys, engine::Row row);
  bool find_by_hash(std::span<const engine::Column> keys, engine::Row row);
  [[nodiscard]] bool has_key(std::span<const engine::Column> keys, engine::Row row) const;

  const plan::TableLayout* layout_;
  Relation table_;
  TupleTableSlot* slot_;
  KeyHasher hasher_;
  IndexScanDesc btree_ = nullptr;
  IndexScanDesc hashes_ = nullptr;
  pg::Array<ScanKeyData> equal_;  // a test for each column of the key
};

}  // namespace weir::runtime
