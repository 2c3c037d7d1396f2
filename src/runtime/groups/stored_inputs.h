// Reads back the inputs of one aggregate call, a group at a time, from whichever table keeps them.
// Unlike the operators, it only reads, and does so under the active snapshot.
#pragma once

#include <memory>
#include <string_view>

#include "runtime/groups/tree_parts.h"
#include "runtime/operator.h"

namespace weir::runtime {

class StoredInputs {
 public:
  virtual ~StoredInputs() = default;

  // What read() needs of a group's ID and of what the call saved for it. It points into one of
  // them.
  [[nodiscard]] virtual std::string_view part_of(const int64& id,
                                                 std::string_view /*saved*/) const {
    return {reinterpret_cast<const char*>(&id), sizeof id};
  }

  // Passes on the group's inputs in their order, and takes back what `take` takes from the arena. A
  // tree that can merge gives states in place of most inputs, and has all in group 0.
  virtual void read(std::string_view part, engine::Arena& arena, const TreeParts::Take& take) = 0;
};

// For a call of plan::top_grouping() that says DISTINCT, or keeps counts, inputs or a tree.
std::unique_ptr<StoredInputs> make_stored_inputs(const Context& context, int call);

}  // namespace weir::runtime
