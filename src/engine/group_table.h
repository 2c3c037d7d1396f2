// Numbers the distinct keys that it is shown. A key is a fixed number of words, any of which may be
// null; two keys are equal if they have the same nulls and the same words elsewhere.
//
// A batch goes through in passes: hash each column, probe for a candidate by hash alone, check the
// candidates column by column, and only then deal one by one with the rows that are left.
// Keys of one small word, such as the numbers of interned texts, are found without hashing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/hash_index.h"

namespace weir::engine {

// If a method throws, the table must be discarded.
class GroupTable {
 public:
  // With no columns there is one key, the empty one. Allocates nothing until the first key.
  GroupTable(std::size_t columns, std::pmr::memory_resource* memory)
      : columns_(columns), index_(memory), words_(memory), null_masks_(memory), by_word_(memory) {}

  // Sets groups[row] for each of the rows. New keys are numbered from size() up in order of
  // appearance. Returns the rows at which they first appeared.
  Selection insert(std::span<const Column> keys, Selection rows, GroupId* groups, Arena& arena);

  // The same, but an unknown key gives kNoGroup.
  void find(std::span<const Column> keys, Selection rows, GroupId* groups, Arena& arena) const;

  // Row i of the result is one column of the key of groups[i].
  Column keys(std::size_t column, std::span<const GroupId> groups, Arena& arena) const;

  [[nodiscard]] std::size_t size() const { return index_.size(); }

 private:
  Selection find_directly(std::span<const Column> keys, Selection rows, GroupId* groups,
                          Arena& arena) const;
  void remember(const Column& key, Selection rows, const GroupId* groups);

  const std::uint64_t* probe(std::span<const Column> keys, Selection rows, GroupId* groups,
                             Arena& arena) const;
  void check_candidates(std::size_t column, const Column& key, Selection rows,
                        GroupId* groups) const;
  [[nodiscard]] GroupId find_row(std::span<const Column> keys, Row row, std::uint64_t hash) const;
  GroupId add_row(std::span<const Column> keys, Row row, std::uint64_t hash);

  [[nodiscard]] bool holds(GroupId group, std::size_t column, const Column& key, Row row) const;
  [[nodiscard]] bool is_null(GroupId group, std::size_t column) const;

  std::size_t columns_;
  HashIndex index_;

  // Both have an element for each column of each group, at group * columns_ + column. The masks are
  // bits, and stop after the last null, so keys without nulls do not pay for them.
  std::pmr::vector<Word> words_;
  std::pmr::vector<std::uint8_t> null_masks_;

  // For one column: the group of each small word, or kNoGroup if the index has to be asked.
  std::pmr::vector<GroupId> by_word_;
};

}  // namespace weir::engine
