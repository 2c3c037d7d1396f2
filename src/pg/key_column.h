// Reduces one column of a KeyTable to canonical words, which are the same exactly where the values
// are equal, and turns a group's word back into a value.
//
// It goes in two steps. A value's exact word stands for its very bytes: the value itself, or its id
// in a ByteInterner. Where equal values can differ in their bytes (0 and -0, 1.0 and 1.00), the
// exact word is then mapped to the canonical one, and each group remembers the exact word that it
// began with. So the server is asked about a value only the first time that its bytes are seen.
#pragma once

#include <memory>
#include <memory_resource>
#include <span>
#include <vector>

#include "engine/arena.h"
#include "engine/batch.h"
#include "pg/key_type.h"

namespace weir::pg {

// Its methods throw; after that it must be discarded.
class KeyColumn {
 public:
  // Both are indexed by row.
  struct Words {
    const engine::Word* exact = nullptr;
    const engine::Word* canonical = nullptr;
  };

  KeyColumn(const KeyType& type, std::pmr::memory_resource* memory);
  KeyColumn(KeyColumn&& other) noexcept;
  ~KeyColumn();

  Words insert(const engine::Column& column, engine::Selection rows, engine::Arena& arena);

  // The canonical words, without remembering anything. A value that is equal to none inserted gets
  // a word that none of those has.
  const engine::Word* find(const engine::Column& column, engine::Selection rows,
                           engine::Arena& arena);

  // To be called after each insert(), with its exact words and the rows that began new groups.
  void begin_groups(const engine::Word* exact, engine::Selection firsts);

  // The values of the groups, given their canonical words.
  engine::Column values(const engine::Column& canonical, std::span<const engine::GroupId> groups,
                        engine::Arena& arena) const;

  // Whether a canonical word does not say which of several equal values a group began with.
  [[nodiscard]] bool is_lossy() const {
    return method_ != KeyMethod::kWord && method_ != KeyMethod::kBytes;
  }

 private:
  struct Interned;

  const engine::Word* fold(const engine::Word* values, engine::Selection rows,
                           engine::Arena& arena) const;

  KeyMethod method_ = KeyMethod::kWord;
  std::unique_ptr<Interned> interned_;          // unless the values are their own exact words
  std::pmr::vector<engine::Word> first_words_;  // by group, if is_lossy()
};

}  // namespace weir::pg
