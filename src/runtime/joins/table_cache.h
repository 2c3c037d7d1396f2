// All the rows of a lookup's item, in a hash table by the join's keys.
#pragma once

#include <optional>

#include "engine/memory.h"
#include "engine/row_store.h"
#include "runtime/joins/cursor.h"
#include "runtime/joins/table_watch.h"

namespace weir::runtime {

class TableCache {
 public:
  using Index = engine::RowStore::Index;
  static constexpr Index kNoRow = engine::RowStore::kNoRow;

  TableCache(const plan::Lookup& lookup, const Context& context);

  // Queries that would load the same rows share them. The name is the same for those, and the
  // second gives null unless one of that name has been offered and is still good.
  static std::string name_for(const plan::Lookup& lookup, const plan::PlannedSelect& select,
                              const Context& context);
  static std::shared_ptr<TableCache> offered(const std::string& name);
  static void offer(const std::string& name, const std::shared_ptr<TableCache>& cache);

  // Reads the rows as they are now. Returns false if they take more than `most_bytes`.
  bool load(const plan::PlannedSelect& select, std::size_t most_bytes, engine::Arena& arena);

  // Whether loading again would give the same rows.
  [[nodiscard]] bool is_current() const { return watch_ && watch_->unchanged(); }

  // Sets matches[row] to the first row with that key, or to kNoRow; next() goes on from there.
  void find(std::span<const engine::Column> keys, engine::Selection rows, Index* matches,
            engine::Arena& arena);
  [[nodiscard]] Index next(Index match) const { return is_unique() ? kNoRow : next_[match]; }
  [[nodiscard]] bool is_unique() const { return first_.empty(); }

  [[nodiscard]] const engine::RowStore& rows() const { return rows_; }
  [[nodiscard]] std::size_t bytes() const { return memory_.bytes(); }

 private:
  void add(const engine::Batch& batch, engine::Arena& arena);

  engine::CountedMemory memory_;
  std::size_t key_count_;
  pg::KeyTable keys_;
  engine::RowStore rows_;

  // By key, and by row. Empty for as long as each key has one row, whose index is the key's number.
  std::pmr::vector<Index> first_{&memory_};
  std::pmr::vector<Index> last_{&memory_};
  std::pmr::vector<Index> next_{&memory_};

  std::optional<TableWatch> watch_;
  Dependencies dependencies_;  // of the query that loaded it
};

}  // namespace weir::runtime
