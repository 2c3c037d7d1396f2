// The aggregates whose state is a sketch. One table describes them, and one SynopsisCall serves
// both their kernel (kernel.cpp) and the functions that the server's executor calls (executor.cpp).
// To add one takes a sketch, a line in that table, and one in catalog/synopses.sql.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/synopsis/sketch.h"
#include "pg/aggregate_definition.h"
#include "pg/memory.h"
#include "pg/synopsis/order_key.h"
#include "pg/synopsis/value_hash.h"

namespace weir::pg {

// What the first arguments are to the sketch. The rest are its parameters.
enum class SketchFeed : std::uint8_t {
  kHashes,
  kHashedValues,
  kWords,
  kWordPairs,
  kTexts,          // kept as UTF-8, since bytes that a user can supply must never become a Datum
  kOrderedValues,  // a value, which may be null, and its key
  kSketches,
};

// Gives the aggregate's value, in the arena. `type` is that of the first argument. It may raise
// only inside call().
using SketchResult = std::optional<engine::Word> (*)(engine::Sketch* sketch, const ValueType& type,
                                                     MemoryContext scratch, engine::Arena& arena);

struct Synopsis {
  std::string_view name;
  const engine::SketchKind* kind;  // null for kSketches
  SketchFeed feed;
  SketchResult result;
  OrderDependence order;

  [[nodiscard]] std::size_t inputs() const {
    return feed == SketchFeed::kWordPairs || feed == SketchFeed::kOrderedValues ? 2 : 1;
  }
};

// Null if there is none. All but the first raise.
const Synopsis* find_synopsis(std::string_view name);
const Synopsis* find_synopsis(Oid aggregate);
inline const Synopsis* find_synopsis(const Aggref* aggref) {
  return find_synopsis(aggref->aggfnoid);
}

// All that follows throws.

std::vector<Oid> argument_types(const Aggref* aggref);

// Refuses a type that it cannot take, and a literal parameter that is out of range.
void check_synopsis_call(const Synopsis& synopsis, const Aggref* aggref);

// As make_aggregate().
std::unique_ptr<engine::Aggregate> make_synopsis_kernel(const Synopsis& synopsis,
                                                        const Aggref* aggref,
                                                        std::pmr::memory_resource* memory);

// One call of an aggregate, with its arguments' types. Its errors are also engine::SketchError.
class SynopsisCall : private engine::KeptValues {
 public:
  SynopsisCall(const Synopsis& synopsis, std::span<const Oid> types, Oid collation);

  [[nodiscard]] std::span<const ValueType> types() const { return types_.span(); }
  void check_parameter(std::size_t argument, NullableDatum value) const;

  // Refuses now what the fields of an anonymous row would have refused in every row.
  void check_fields(std::size_t argument, const Expr* value) const;

  // For engine::merge_sketch().
  engine::KeyOrder* order() { return key_ ? key_->order() : nullptr; }

  // `sketches` is by group. Those that are missing are made in `memory`.
  void update(engine::SketchPtr* sketches, const engine::AggregateInput& input,
              std::pmr::memory_resource* memory, engine::Arena& arena);

  std::optional<engine::Word> result(engine::Sketch* sketch, engine::Arena& arena);

 private:
  [[nodiscard]] double parameter(std::size_t argument, NullableDatum value) const;
  [[nodiscard]] engine::SketchParameters parameters_at(std::span<const engine::Column> arguments,
                                                       engine::Row row) const;
  void provide(engine::SketchPtr* sketches, const engine::AggregateInput& input,
               std::pmr::memory_resource* memory) const;
  std::optional<std::string_view> of(engine::Row row) override;

  const Synopsis& synopsis_;
  OwnedContext own_{"pg_weir synopsis"};
  OwnedContext scratch_{"pg_weir synopsis values"};
  Array<ValueType> types_;
  std::optional<ValueHash> hash_;
  std::optional<OrderKey> key_;
  const engine::SketchKind* merged_kind_ = nullptr;  // for kSketches
  std::string family_;                               // known from the first row on
  engine::Column values_;                            // of the batch in hand
};

}  // namespace weir::pg
