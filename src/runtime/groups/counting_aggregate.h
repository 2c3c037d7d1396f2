// The ordered-set aggregates that need not read their inputs again, because how often each value is
// there says enough: pg::AggregateMethod::kCounts.
#pragma once

#include "runtime/groups/value_counts.h"

namespace weir::runtime {

// A copy of a value, or nothing.
class HeldValue {
 public:
  explicit HeldValue(std::pmr::memory_resource* memory) : words_(memory) {}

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
  void add(const TableInput& input, engine::Arena& arena) final;
  void flush(engine::Arena& arena) override { counts_.flush(arena); }

 protected:
  explicit CountingAggregate(const TableCall& call);

  // Some rows have been counted, none of which is null. Raises and throws.
  virtual void counted(const TableInput& input, ValueCounts::Added added) = 0;

  // In the type's own order. Raises.
  [[nodiscard]] bool is_less(engine::Word left, engine::Word right) const;

  const pg::ValueType type_;
  bool descending_ = false;
  std::pmr::memory_resource* memory_;
  ValueCounts counts_;

 private:
  FmgrInfo* compare_ = nullptr;
};

std::unique_ptr<TableAggregate> make_mode(const TableCall& call);
std::unique_ptr<TableAggregate> make_percentile(const TableCall& call);

}  // namespace weir::runtime
