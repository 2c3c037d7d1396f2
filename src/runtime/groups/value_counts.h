// How often each group has each value: a table (plan::GroupLayout::values), with a write-back
// cache. A value whose count falls to zero loses its row. A table without a state column holds only
// that a value has come.
#pragma once

#include <functional>
#include <memory>

#include "runtime/groups/table_aggregate.h"
#include "runtime/tables/keyed_table.h"

namespace weir::runtime {

class ValueCounts {
 public:
  ValueCounts(const plan::TableLayout& layout, const Context& context,
              std::pmr::memory_resource* memory);

  struct Count {
    int64 now = 0;
    int64 written = 0;
  };

  struct Added {
    const engine::GroupId* numbers;  // of the rows' values, by row; good until the next flush()
    const int64* counts;             // as each row left its value's, by row
  };

  // Throws CorruptData if a value leaves that is not there.
  Added add(const TableInput& input, engine::Arena& arena);

  // Row i of the result is the group's ID and the value of numbers[i], as they are stored.
  std::span<engine::Column> keys_of(std::span<const engine::GroupId> numbers,
                                    engine::Arena& arena) const {
    return table_->keys_of(numbers, arena);
  }
  [[nodiscard]] Count count(engine::GroupId number) const { return counts_[number]; }

  // Is told of the counts that are about to be written: those of numbers[row], for each of `rows`.
  using Observer =
      std::function<void(std::span<const engine::GroupId> numbers,
                         std::span<const engine::Column> keys, engine::Selection rows)>;
  void flush(engine::Arena& arena, const Observer& observer = {});

  // See TableAggregate::forget().
  void forget(int64 group_id);

  [[nodiscard]] Oid oid() const { return table_->oid(); }

  // The count in a row's state column.
  static int64 count_in(std::string_view state);

 private:
  void write(std::span<const engine::GroupId> numbers, const Observer& observer,
             engine::Arena& arena);

  const plan::TableLayout& layout_;
  const Context& context_;
  std::pmr::memory_resource* memory_;
  std::unique_ptr<KeyedTable> table_;
  std::pmr::vector<Count> counts_;
  ChangedGroups changed_;
  std::pmr::vector<int64> forgotten_;  // since the last flush()
  std::size_t live_ = 0;               // about how many of the cached values have a row
};

}  // namespace weir::runtime
