// An aggregate whose state grows with its input, and so lies in a table of its own. The group's row
// holds only what save() writes.
#pragma once

#include <memory_resource>

#include "engine/bytes.h"
#include "runtime/operator.h"

namespace weir::runtime {

// Some rows' values of plan::AggregateCall::inputs. The arrays are by row.
struct TableInput {
  std::span<const engine::Column> inputs;
  engine::Selection rows;
  const engine::GroupId* groups = nullptr;
  engine::Column group_ids = {};            // as stored
  const engine::Weight* weights = nullptr;  // absent if every row has weight +1
  const engine::Word* row_ids = nullptr;    // absent if the rows have none
};

class TableAggregate {
 public:
  virtual ~TableAggregate() = default;

  // These three are as in engine::Aggregate. save() comes after flush().
  virtual void grow(std::size_t /*groups*/) {}
  virtual void save(engine::GroupId /*group*/, engine::ByteWriter& /*out*/) {}
  virtual void load(engine::GroupId /*group*/, engine::ByteReader& /*in*/) {}

  // Throws what the aggregate is known to throw for one of these rows, whatever its state.
  virtual void check(std::span<const engine::Column> /*arguments*/, engine::Selection /*rows*/,
                     engine::Arena& /*arena*/) {}

  virtual void add(const TableInput& input, engine::Arena& arena) = 0;
  virtual void flush(engine::Arena& arena) = 0;

  // Deletes a group's rows, written or not, and makes it one that has seen none. Its ID is not used
  // again.
  virtual void forget(engine::GroupId group, int64 id) = 0;

  // After flush(). Row i of the result, which is in the arena, belongs to groups[i], and so does
  // row i of the direct arguments. `ids` is by group. If it throws, the states are unchanged.
  virtual engine::Column finish(std::span<const engine::GroupId> groups, std::span<const int64> ids,
                                std::span<const engine::Column> direct, engine::Arena& arena) = 0;

  // After flush(), for a call that can merge: as engine::save_states().
  virtual engine::Column partial_states(std::span<const engine::GroupId> /*groups*/,
                                        engine::Arena& /*arena*/) {
    throw std::logic_error("this aggregate has no partial state");
  }
};

// What a TableAggregate is made from. All that it refers to outlives the aggregate.
struct TableCall {
  const plan::Grouping& grouping;
  const plan::AggregateCall& call;
  int number;                            // of the call in its grouping
  const engine::Expressions& arguments;  // the call's, compiled
  const plan::TableLayout* counts;       // for pg::AggregateMethod::kCounts
  Context& context;
  std::pmr::memory_resource* memory;
};

// For kReplay, kCounts and kTree.
std::unique_ptr<TableAggregate> make_table_aggregate(const TableCall& call);

// The column whose row i is value(i), a NullableDatum.
template <typename Value>
engine::Column finish_each(std::size_t count, engine::Arena& arena, Value value) {
  auto* values = arena.allocate<engine::Word>(count);
  auto* nulls = arena.allocate<std::uint8_t>(count);
  for (engine::Row row = 0; row < count; ++row) {
    const NullableDatum result = value(row);
    values[row] = result.value;
    nulls[row] = result.isnull ? 1 : 0;
  }
  return {values, nulls};
}

}  // namespace weir::runtime
