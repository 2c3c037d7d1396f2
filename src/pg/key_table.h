// Numbers the distinct keys that it is shown, where "distinct" is as in GROUP BY: by each type's
// equality operator and collation, with nulls equal to each other.
//
// Each column is reduced to words that are the same exactly where the values are equal (see
// key_column.h), and an engine::GroupTable numbers the rows of words. Between calls a table holds
// nothing of the server's but OIDs, so it may outlive transactions.
#pragma once

#include <memory>
#include <memory_resource>
#include <span>

#include "engine/arena.h"
#include "engine/batch.h"
#include "pg/key_type.h"

namespace weir::pg {

// Its methods throw; after that it must be discarded.
class KeyTable {
 public:
  // With no key columns there is one key, the empty one.
  KeyTable(std::span<const KeyType> types, std::pmr::memory_resource* memory);
  ~KeyTable();

  // Sets groups[row] for each of the rows. New keys are copied, and numbered from size() up in
  // order of appearance. Returns the rows at which they first appeared.
  engine::Selection insert(std::span<const engine::Column> keys, engine::Selection rows,
                           engine::GroupId* groups, engine::Arena& arena);

  // The same, but an unknown key gives kNoGroup and the table does not grow. Here too a null finds
  // a null, so a join leaves such rows out. A column of integers may be probed with those of any
  // width.
  void find(std::span<const engine::Column> keys, engine::Selection rows, engine::GroupId* groups,
            engine::Arena& arena);

  // Row i of the result is one column of the key of groups[i], as it was first seen for that group.
  // The values are copies, in the arena.
  engine::Column keys(std::size_t column, std::span<const engine::GroupId> groups,
                      engine::Arena& arena) const;

  [[nodiscard]] std::size_t size() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::pg
