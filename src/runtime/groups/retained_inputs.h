// An aggregate whose state cannot be stored, such as string_agg() or array_agg(). Its inputs are
// kept instead, and a group that a step touches is computed from them again.
//
// They are rows of the query's "inputs" table: the group's ID, the aggregate's number, a part
// number that rises with time, and a stored batch. A step only appends.
#pragma once

#include <functional>
#include <memory_resource>
#include <optional>

#include "engine/row_store.h"
#include "pg/rows.h"
#include "runtime/groups/table_aggregate.h"

namespace weir::runtime {

// One call's rows of that table.
class InputsTable {
 public:
  using Visit = std::function<void(const engine::Batch&)>;

  InputsTable(const plan::AggregateCall& call, int number, const char* storage);

  [[nodiscard]] const std::vector<pg::ValueType>& types() const { return types_; }

  // These two raise.
  void append(int64 group_id, std::string_view batch) const;
  void erase(int64 group_id) const;

  // Visits a group's inputs in their order, and takes back what `visit` takes from the arena.
  void read(int64 group_id, Snapshot snapshot, engine::Arena& arena, const Visit& visit) const;

 private:
  void decode(std::string_view stored, engine::Arena& arena, const Visit& visit) const;

  int64 number_;
  Oid table_ = InvalidOid;
  Oid index_ = InvalidOid;
  std::vector<pg::ValueType> types_;
};

class RetainedInputs final : public TableAggregate {
 public:
  explicit RetainedInputs(const TableCall& call);

  void check(std::span<const engine::Column> arguments, engine::Selection rows,
             engine::Arena& arena) override {
    replay_.check(arguments, rows, arena);
  }

  void add(const TableInput& input, engine::Arena& arena) override;
  void flush(engine::Arena& arena) override;
  void forget(engine::GroupId group, int64 id) override;
  engine::Column finish(std::span<const engine::GroupId> groups, std::span<const int64> ids,
                        std::span<const engine::Column> direct, engine::Arena& arena) override;

 private:
  void write(int64 group_id, std::span<const engine::RowStore::Index> indexes,
             engine::Arena& arena);

  InputsTable table_;
  const engine::Expressions& arguments_;
  std::pmr::memory_resource* memory_;
  pg::AggregateReplay replay_;

  std::optional<engine::RowStore> unwritten_;
  std::pmr::vector<int64> unwritten_groups_;
  std::pmr::vector<int64> forgotten_;  // since the last flush()
};

}  // namespace weir::runtime
