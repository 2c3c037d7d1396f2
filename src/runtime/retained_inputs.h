// An aggregate whose state cannot be stored, such as string_agg() or array_agg(). Its inputs are
// kept instead, and a group that a step touches is computed from them again.
//
// They are rows of the query's "inputs" table: the group's ID, the aggregate's number, a part
// number that rises with time, and a stored batch. A step only appends.
#pragma once

#include <memory_resource>
#include <optional>

#include "engine/row_store.h"
#include "pg/rows.h"
#include "runtime/table_aggregate.h"

namespace weir::runtime {

class RetainedInputs final : public TableAggregate {
 public:
  // `arguments` are the call's, compiled.
  RetainedInputs(const plan::AggregateCall& call, int number, const engine::Expressions& arguments,
                 Context& context, std::pmr::memory_resource* memory);

  void check(std::span<const engine::Column> arguments, engine::Selection rows,
             engine::Arena& arena) override {
    replay_.check(arguments, rows, arena);
  }

  void add(std::span<const engine::Column> inputs, engine::Selection rows,
           const engine::GroupId* groups, const engine::Column& ids, engine::Arena& arena) override;
  void flush(engine::Arena& arena) override;
  NullableDatum finish(engine::GroupId group, int64 group_id,
                       std::span<const engine::Column> direct, engine::Row row,
                       engine::Arena& arena) override;

 private:
  void write(int64 group_id, std::span<const engine::RowStore::Index> indexes,
             engine::Arena& arena);
  void replay(std::string_view stored, engine::Arena& arena);

  int64 number_;
  const engine::Expressions& arguments_;
  std::pmr::memory_resource* memory_;
  Oid table_ = InvalidOid;
  Oid index_ = InvalidOid;
  std::vector<pg::ValueType> types_;
  pg::AggregateReplay replay_;

  std::optional<engine::RowStore> unwritten_;
  std::pmr::vector<int64> unwritten_groups_;
};

}  // namespace weir::runtime
