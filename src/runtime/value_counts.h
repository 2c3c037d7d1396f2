// How often each group has seen each value: a table, with a write-back cache. It is the state of
// the ordered-set aggregates that need not read their inputs again.
#pragma once

#include "runtime/keyed_table.h"
#include "runtime/table_aggregate.h"

namespace weir::runtime {

// A copy of a value, or nothing.
class HeldValue {
 public:
  explicit HeldValue(std::pmr::memory_resource* memory) : words_(memory) {}

  [[nodiscard]] bool empty() const { return words_.empty(); }
  [[nodiscard]] engine::Word get(const pg::ValueType& type) const {
    return type.by_value ? words_[0] : engine::to_word(words_.data());
  }
  void set(const pg::ValueType& type, engine::Word value);

  void save(const pg::ValueType& type, engine::ByteWriter& out) const;
  void load(const pg::ValueType& type, engine::ByteReader& in);

 private:
  std::pmr::vector<engine::Word> words_;
};

class CountingAggregate : public TableAggregate {
 public:
  void add(std::span<const engine::Column> inputs, engine::Selection rows,
           const engine::GroupId* groups, const engine::Column& ids, engine::Arena& arena) final;
  void flush(engine::Arena& arena) final;
  [[nodiscard]] bool has_moved() const final { return table_.has_moved(); }

 protected:
  CountingAggregate(const plan::AggregateCall& call, const plan::TableLayout& layout,
                    const Context& context, std::pmr::memory_resource* memory);

  // A value that is not null has arrived, for the `count`th time. Raises and throws.
  virtual void counted(engine::GroupId group, engine::Word value, int64 count) = 0;

  // In the type's own order. Raises.
  [[nodiscard]] bool is_less(engine::Word left, engine::Word right) const;

  static int64 count_in(std::string_view state);

  const plan::TableLayout& layout_;
  const pg::ValueType type_;
  bool descending_ = false;
  std::pmr::memory_resource* memory_;
  KeyedTable table_;

 private:
  FmgrInfo* compare_ = nullptr;
  std::pmr::vector<int64> counts_;
  ChangedGroups changed_;
};

}  // namespace weir::runtime
