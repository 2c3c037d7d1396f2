// The groups that are in memory, with their aggregates' states: a write-back cache of the result
// table, whose rows are the state.
//
// A row's state is a format version; the group's ID, if other tables refer to it; and for each
// aggregate its pg::AggregateMethod and what it saved.
#pragma once

#include <optional>

#include "engine/memory.h"
#include "runtime/distinct_filter.h"
#include "runtime/table_aggregate.h"

namespace weir::runtime {

// An aggregate call's expressions, compiled.
struct CompiledCall {
  engine::ExpressionPtr filter;
  engine::Expressions inputs;
  engine::Expressions arguments;
  engine::Expressions direct_arguments;
};

// Their values for a batch.
struct CallInput {
  engine::Selection rows;
  std::span<const engine::Column> inputs;
  std::span<const engine::Column> arguments;
};

// If a method throws, the cache must be discarded, unless it is check() or finish().
class GroupCache {
 public:
  GroupCache(std::span<const CompiledCall> calls, Context& context);

  void check(std::size_t call, const CallInput& input, engine::Arena& arena);

  // The group of each row, by row. They are loaded or created if need be, and marked as changed.
  const engine::GroupId* touch(std::span<const engine::Column> keys, engine::Selection rows,
                               engine::Arena& arena);

  void update(std::span<const CallInput> inputs, const engine::GroupId* groups,
              const engine::Weight* weights, engine::Arena& arena);

  // Writes the tables beside the result's, and returns the changed groups, which are so no longer.
  std::vector<engine::GroupId> take_changed(engine::Arena& arena);

  // Row i of the result belongs to groups[i]; so does row i of `keys`, the columns so far.
  engine::Column finish(std::size_t call, std::span<const engine::GroupId> groups,
                        const engine::Batch& keys, engine::Arena& arena);
  engine::Column states(std::span<const engine::GroupId> groups, engine::Arena& arena);

  // As last written.
  plan::Hidden& hidden(engine::GroupId group) { return hidden_[group]; }

  KeyedTable& table() { return table_; }
  [[nodiscard]] bool has_moved() const;
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Call {
    std::unique_ptr<DistinctFilter> distinct;
    std::unique_ptr<engine::Aggregate> aggregate;  // this,
    std::unique_ptr<TableAggregate> in_table;      // or this
  };

  void load(const KeyedTable::Loaded& row);

  std::span<const CompiledCall> compiled_;
  const plan::Grouping& grouping_;
  bool has_ids_;
  engine::CountedMemory memory_;
  KeyedTable table_;
  std::vector<Call> calls_;

  // By group.
  std::pmr::vector<plan::Hidden> hidden_{&memory_};
  std::pmr::vector<int64> ids_{&memory_};

  ChangedGroups changed_{&memory_};
};

}  // namespace weir::runtime
