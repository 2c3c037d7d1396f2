// An aggregate whose state grows with its input, and so lies in a table of its own, under the IDs
// of the groups. The result row holds only what save() writes.
#pragma once

#include <memory_resource>

#include "engine/bytes.h"
#include "runtime/operator.h"

namespace weir::runtime {

class TableAggregate {
 public:
  virtual ~TableAggregate() = default;

  // These three are as in engine::Aggregate.
  virtual void grow(std::size_t /*groups*/) {}
  virtual void save(engine::GroupId /*group*/, engine::ByteWriter& /*out*/) {}
  virtual void load(engine::GroupId /*group*/, engine::ByteReader& /*in*/) {}

  // Throws what the aggregate is known to throw for one of these rows, whatever its state.
  virtual void check(std::span<const engine::Column> /*arguments*/, engine::Selection /*rows*/,
                     engine::Arena& /*arena*/) {}

  // `groups` and `ids` are by row.
  virtual void add(std::span<const engine::Column> inputs, engine::Selection rows,
                   const engine::GroupId* groups, const engine::Column& ids,
                   engine::Arena& arena) = 0;

  virtual void flush(engine::Arena& arena) = 0;

  // After flush(). `direct` holds the direct arguments at `row`. The result is in the arena.
  virtual NullableDatum finish(engine::GroupId group, int64 id,
                               std::span<const engine::Column> direct, engine::Row row,
                               engine::Arena& arena) = 0;

  // See KeyedTable::has_moved().
  [[nodiscard]] virtual bool has_moved() const { return false; }
};

// For pg::AggregateMethod::kCounts.
std::unique_ptr<TableAggregate> make_mode(const plan::AggregateCall& call,
                                          const plan::TableLayout& layout, const Context& context,
                                          std::pmr::memory_resource* memory);
std::unique_ptr<TableAggregate> make_percentile(const plan::AggregateCall& call,
                                                const plan::TableLayout& layout,
                                                const Context& context,
                                                std::pmr::memory_resource* memory);

}  // namespace weir::runtime
