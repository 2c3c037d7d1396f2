// SQL aggregates as engine aggregates. All of it looks only at an Aggref's function, types,
// collation and ordering: evaluating the arguments, FILTER and DISTINCT is the caller's job.
#pragma once

#include <memory>
#include <memory_resource>

#include "engine/aggregates/aggregate.h"
#include "pg/value_type.h"
#include "pg/workspace.h"

namespace weir::pg {

// The numbers are stored with each state.
enum class AggregateMethod : std::uint8_t {
  kKernel = 1,      // a typed state of our own
  kTransition = 2,  // the aggregate's own state, which can be stored
  kReplay = 3,      // its inputs are kept, and it is computed from them; see AggregateReplay
  kCounts = 4,  // the planner's choice instead of a replay: each input value, and how often it came
  kTree = 5,    // the planner's choice where rows may leave and there is no exact inverse: a tree
                // of inputs and partial states
};

// Raises.
AggregateMethod choose_aggregate_method(const Aggref* aggref);

// These say nothing of DISTINCT or FILTER, and raise.

// Whether merge() of the states of consecutive runs of rows gives the aggregate's value, but for
// the rounding of floats.
bool can_merge(const Aggref* aggref);

// Whether what make_aggregate() gives retracts().
bool can_retract(const Aggref* aggref);

// Whether rows and states may come in any order. That can still decide the rounding of floats, and
// which of two equal values, such as 1.0 and 1.00, is the result.
bool ignores_order(const Aggref* aggref);

// Whether it is a call of weir.combine().
bool is_combine(const Aggref* aggref);

// Refuses a call of one of our own aggregates that would fail for every row. Otherwise a view would
// be made, and then set every event aside.
void check_aggregate_arguments(const Aggref* aggref);

// For kKernel and kTransition. The input has one column for each of aggref->args. The result keeps
// no reference to `aggref`. Throws.
std::unique_ptr<engine::Aggregate> make_aggregate(const Aggref* aggref, Workspace& workspace,
                                                  std::pmr::memory_resource* memory);

// The value, null or not, of a group's latest row. Rows and states of negative weight are ignored.
// The type is storable. Throws.
std::unique_ptr<engine::Aggregate> make_latest_value(const ValueType& type,
                                                     std::pmr::memory_resource* memory);

// Computes any aggregate for one group at a time, from all of its inputs in the order of their
// arrival, sorting them and dropping repeats if the aggregate asks for that. Its methods throw;
// after an error and the workspace's reset, begin() may be called again.
class AggregateReplay {
 public:
  AggregateReplay(const Aggref* aggref, Workspace& workspace);
  ~AggregateReplay();

  // Throws what the transition function raises for any one of the rows in a fresh state. Only
  // built-in aggregates are tried: another's trial could raise a false error or have side effects.
  void check(std::span<const engine::Column> arguments, engine::Selection rows,
             engine::Arena& arena);

  void begin();
  void add(std::span<const engine::Column> arguments, engine::Selection rows,
           const engine::Weight* weights = nullptr);  // by row, and positive

  // `direct` holds the values of aggref->aggdirectargs at `row`. The result is in the arena.
  NullableDatum finish(std::span<const engine::Column> direct, engine::Row row,
                       engine::Arena& arena);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::pg
