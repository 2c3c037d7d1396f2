// The groups that are in memory, with their aggregates' states: a write-back cache of the result
// table, whose rows are the state (see group_state.h).
#pragma once

#include <optional>

#include "engine/memory.h"
#include "runtime/groups/compiled_call.h"
#include "runtime/groups/distinct_filter.h"
#include "runtime/groups/table_aggregate.h"

namespace weir::runtime {

// If a method throws, the cache must be discarded, unless it is check() or finish().
class GroupCache {
 public:
  GroupCache(const plan::Grouping& grouping, std::span<const CompiledCall> calls, Context& context);

  void check(std::size_t call, const CallInput& input, engine::Arena& arena);

  // The group of each row, by row. They are loaded or created if need be, and marked as changed.
  const engine::GroupId* touch(std::span<const engine::Column> keys, engine::Selection rows,
                               engine::Arena& arena);

  void update(std::span<const CallInput> inputs, const engine::Batch& batch,
              const engine::GroupId* groups, engine::Arena& arena);

  // Where rows can leave: whether all have; and making sure that a group never counts as empty.
  [[nodiscard]] bool is_empty(engine::GroupId group) const {
    return grouping_.retracts && rows_[group] == 0;
  }
  void keep_for_ever(engine::GroupId group) {
    if (grouping_.retracts) ++rows_[group];
  }

  // The group starts again with no rows; or is no more, unless it is touched again.
  void restart(engine::GroupId group);
  void remove(std::span<const engine::GroupId> groups);

  // For a group that takes over another's state. A call forgets what it has, in its table too.
  void set_state(engine::GroupId group, std::size_t call, std::string_view saved);
  void set_rows(engine::GroupId group, int64 rows) { rows_[group] = rows; }

  // A group that no row will touch again.
  void retire(std::size_t groups) { retired_ += groups; }
  [[nodiscard]] bool is_stale() const { return table_.is_mostly(retired_); }

  // Writes the tables beside the result's, and returns the changed groups, which are so no longer.
  std::vector<engine::GroupId> take_changed(engine::Arena& arena);

  // Row i of the result belongs to groups[i]; so does row i of `keys`, the columns so far.
  engine::Column finish(std::size_t call, std::span<const engine::GroupId> groups,
                        const engine::Batch& keys, engine::Arena& arena);
  engine::Column partial_state(std::size_t call, std::span<const engine::GroupId> groups,
                               engine::Arena& arena);
  engine::Column ids(std::span<const engine::GroupId> groups, engine::Arena& arena) const;
  engine::Column states(std::span<const engine::GroupId> groups, engine::Arena& arena);

  // As last written.
  plan::Hidden& hidden(engine::GroupId group) { return hidden_[group]; }

  KeyedTable& table() { return table_; }
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Call {
    std::unique_ptr<DistinctFilter> distinct;
    std::unique_ptr<engine::Aggregate> aggregate;  // this,
    std::unique_ptr<TableAggregate> in_table;      // or this
  };

  void load(const KeyedTable::Loaded& row);
  void forget(engine::GroupId group);
  static void load(const Call& call, engine::GroupId group, std::string_view saved);
  static void forget(Call& call, engine::GroupId group, int64 id);

  std::span<const CompiledCall> compiled_;
  const plan::Grouping& grouping_;
  const plan::GroupLayout& layout_;
  engine::CountedMemory memory_;
  KeyedTable table_;
  std::vector<Call> calls_;

  // By group.
  std::pmr::vector<plan::Hidden> hidden_{&memory_};
  std::pmr::vector<int64> ids_{&memory_};  // 0 until one is drawn
  std::pmr::vector<int64> rows_{&memory_};

  ChangedGroups changed_{&memory_};
  std::size_t retired_ = 0;
};

}  // namespace weir::runtime
