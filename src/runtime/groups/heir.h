// Moves the groups of a query into the one that replaces it, as plan/inheritance.h has matched
// them.
#pragma once

#include "plan/inheritance.h"
#include "runtime/groups/group_cache.h"
#include "runtime/program.h"

namespace weir::runtime {

// What that needs of a grouping's operator.
class Heir {
 public:
  virtual ~Heir() = default;

  [[nodiscard]] virtual const plan::Grouping& grouping() const = 0;

  // From now on these calls are given no rows.
  virtual void leave_out(const Bitmapset* calls) = 0;

  virtual engine::ExpressionPtr compile_test(Expr* condition) = 0;

  // Has `change` alter the groups with these keys, which it gets by row, and then writes them and
  // passes them on. It may add to the tables beside theirs, since no cache is kept.
  using Revise = std::function<void(GroupCache&, const engine::GroupId*)>;
  virtual void revise(std::span<const engine::Column> keys, engine::Selection rows,
                      engine::Arena& arena, const Revise& change) = 0;
};

// For the events that the old query has read: they are in the states that will be inherited.
void leave_out_inherited_calls(Program& program, const plan::Inheritance& inheritance);

// Within a step, at the old query's position.
void inherit_groups(Program& program, const plan::Inheritance& inheritance,
                    const char* old_storage);

// With Inheritance::takes_all_state, before there is a program. Raises.
void inherit_tables(const plan::Inheritance& inheritance, const char* old_storage,
                    const char* storage);

}  // namespace weir::runtime
