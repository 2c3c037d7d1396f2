// PREFERRING and MATCH_RECOGNIZE inside a plan of the server's; see plan/plain_select.h. Rows come
// one at a time, as the server has them, and are held as images that last no longer than the query.
#pragma once

#include <memory>
#include <vector>

#include "pg/memory.h"
#include "pg/value_type.h"

extern "C" {
#include "executor/tuptable.h"
#include "utils/tuplestore.h"
}

namespace weir::runtime {

using Values = std::span<const NullableDatum>;

class PlainImages {
 public:
  explicit PlainImages(std::span<const pg::ValueType> types);

  // None is stored as text.
  [[nodiscard]] const std::vector<pg::ValueType>& types() const { return types_; }

  // The results of these are in the arena.
  std::span<engine::Column> import(Values values, engine::Arena& arena) const;
  std::string_view write(Values values, engine::Arena& arena) const;
  Values read(std::string_view image, engine::Arena& arena) const;

 private:
  std::vector<pg::ValueType> types_;
  std::vector<engine::Layout> layouts_;
};

// What a group has come to, until the server has fetched it. Beyond work_mem it is on disk.
class PlainResult {
 public:
  PlainResult(std::span<const pg::ValueType> types, MemoryContext memory);

  void add(Values row);

  // These raise. next() gives a record in the current memory context.
  NullableDatum next();
  void clear();

 private:
  MemoryContext memory_;
  TupleTableSlot* slot_ = nullptr;
  Tuplestorestate* store_ = nullptr;
};

struct PlainPlan {
  Node* what = nullptr;
  std::vector<pg::ValueType> inputs;
  std::vector<pg::ValueType> outputs;
  std::size_t keys = 0;
};

class PlainOperator {
 public:
  class Group {
   public:
    virtual ~Group() = default;
    virtual void add(Values inputs) = 0;

    // Completes the result. If the groups are all there at once, it may come again.
    virtual void finish() = 0;
  };

  virtual ~PlainOperator() = default;
  virtual std::unique_ptr<Group> begin_group() = 0;
};

// What these need of the server's goes in the current memory context.
std::unique_ptr<PlainOperator> make_plain_pattern(const PlainPlan& plan, PlainResult& result);
std::unique_ptr<PlainOperator> make_plain_preference(const PlainPlan& plan, PlainResult& result);

// For SELECT STREAM. It has one group, whose finish() gives what has newly become best.
std::unique_ptr<PlainOperator> make_chunked_preference(const PlainPlan& plan, PlainResult& result);

}  // namespace weir::runtime
