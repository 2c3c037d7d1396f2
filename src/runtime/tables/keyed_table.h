// A state table with one row for each key, and a cache of the keys that have been met: for each, a
// dense number and the place of its row. Only one process writes the table, so the cache stays true
// for as long as the table keeps its file and no write to it is rolled back.
#pragma once

#include <functional>
#include <memory_resource>
#include <string_view>

#include "engine/bytes.h"
#include "engine/memory.h"
#include "runtime/operator.h"
#include "runtime/tables/table_writer.h"

namespace weir::runtime {

// The keys whose rows have to be written.
class ChangedGroups {
 public:
  explicit ChangedGroups(std::pmr::memory_resource* memory)
      : is_changed_(memory), changed_(memory) {}

  // `groups` is by row, and `known` is the number of keys in the cache.
  void add(const engine::GroupId* groups, engine::Selection rows, std::size_t known);

  // In ascending order, which is that in which their keys came into the cache.
  std::vector<engine::GroupId> take();

 private:
  std::pmr::vector<std::uint8_t> is_changed_;
  std::pmr::vector<engine::GroupId> changed_;
};

class KeyedTable {
 public:
  KeyedTable(const plan::TableLayout& layout, const Context& context,
             std::pmr::memory_resource* memory);

  // A key that came into the cache from the table. Its state is in the arena.
  struct Loaded {
    engine::GroupId group;
    plan::Hidden hidden;
    std::string_view state;
  };
  struct Located {
    std::span<const Loaded> loaded;
    engine::Selection created;  // the first row of each key that is new altogether
  };

  // Sets groups[row] for each of the rows.
  Located locate(std::span<const engine::Column> keys, engine::Selection rows,
                 engine::GroupId* groups, engine::Arena& arena);

  [[nodiscard]] std::size_t size() const { return keys_.size(); }

  // Keys stay in the cache when they are done with. Once most are such, it is best discarded.
  [[nodiscard]] bool is_mostly(std::size_t dead) const { return dead > kFewKeys + size() / 2; }

  // Row i of the result is the key of groups[i].
  std::span<engine::Column> keys_of(std::span<const engine::GroupId> groups,
                                    engine::Arena& arena) const;

  // Puts many groups in the order in which they are written fastest: those that have rows by page,
  // so that each page is pruned once, and then the new ones by key, as they will lie in the btree.
  void sort_for_writing(std::span<engine::GroupId> groups, engine::Arena& arena) const;

  // Inserts or replaces the rows of groups[row], for each of `rows`. Of the table's `columns`, this
  // fills in those of the key, from keys_of(), the hash and the deadlines.
  void write(std::span<const engine::GroupId> groups, std::span<const engine::Column> keys,
             std::span<engine::Column> columns, engine::Selection rows, engine::Arena& arena);

  // The same, for a table that has only a state beside those. `save` writes each.
  using Save = std::function<void(engine::GroupId, engine::ByteWriter&)>;
  void write_states(std::span<const engine::GroupId> groups, engine::Arena& arena,
                    const Save& save);

  // Deletes the rows of those that have one. Their keys keep their numbers, and are not `created`
  // if they come again.
  void erase(std::span<const engine::GroupId> groups);

  // The rows of groups[row] as they were last written, for each of `rows`: the first `count`
  // columns, in the arena.
  std::span<engine::Column> read(std::span<const engine::GroupId> groups, engine::Selection rows,
                                 std::size_t count, engine::Arena& arena) const;

  // Loaded and written with the key. engine::kNever, at first, is stored as a null.
  int64& deadline(engine::GroupId group, int which) {
    return deadlines_[std::size_t{group} * layout_.deadline_columns.size() + which];
  }

  // No stored row has an earlier one. See stored_keys.h.
  int64& deadline_floor(int which) { return floors_[which]; }

  [[nodiscard]] Oid oid() const { return table_; }

 private:
  static constexpr std::size_t kFewKeys = 4096;

  std::span<const Loaded> load(std::span<const engine::Column> keys, engine::Selection rows,
                               engine::GroupId* groups, engine::Arena& arena);

  const plan::TableLayout& layout_;
  const char* storage_;
  Oid table_ = InvalidOid;
  bool complete_ = false;  // every key of the table is in the cache
  pg::KeyTable keys_;
  std::pmr::vector<ItemPointerData> places_;
  std::pmr::vector<int64> deadlines_;
  std::vector<int64> floors_;
};

// What an operator's cache of partitions begins with. It adds their states, in the same memory.
struct KeyedCache {
  KeyedCache(const plan::TableLayout& layout, const Context& context)
      : table(layout, context, &memory) {}

  engine::CountedMemory memory;
  KeyedTable table;
  ChangedGroups changed{&memory};
};

}  // namespace weir::runtime
