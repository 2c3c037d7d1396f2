// The states of one aggregate, for all the groups that are in memory.
#pragma once

#include <span>

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/bytes.h"

namespace weir::engine {

struct AggregateInput {
  std::span<const Column> arguments;
  Selection rows;
  const GroupId* groups = nullptr;  // by row
  const Weight* weights = nullptr;  // by row; absent if every row has weight +1
};

class Aggregate {
 public:
  virtual ~Aggregate() = default;

  // Adds groups, which have seen no rows, until there are this many.
  virtual void grow(std::size_t groups) = 0;

  // Applies the rows in order. If it throws, the states are unusable and must be discarded.
  virtual void update(const AggregateInput& input, Arena& arena) = 0;

  // As update(), but the one argument is a variable-length column of states as save() wrote them.
  // Each stands for its rows, which come after those that the group has seen. Nulls are skipped.
  virtual void merge(const AggregateInput& input, Arena& arena) = 0;

  // Makes it a group that has seen no rows, and frees what it held.
  virtual void reset(GroupId group) = 0;

  // Whether update() and merge() take rows back, given negative weights.
  [[nodiscard]] virtual bool retracts() const { return false; }

  // Row i of the result is the value of groups[i]; there are at most kBatchRows. The states are
  // unchanged, also if it throws. The result is good until the next call that changes a state.
  virtual Column finish(std::span<const GroupId> groups, Arena& arena) = 0;

  // load() reads exactly what save() wrote, into a group that has seen no rows.
  virtual void save(GroupId group, ByteWriter& out) = 0;
  virtual void load(GroupId group, ByteReader& in) = 0;

  // Memory held outside the resource that the aggregate was made with.
  [[nodiscard]] virtual std::size_t other_bytes() const { return 0; }
};

// Row i of the result is what save() writes for groups[i], as a variable-length value in the arena.
Column save_states(Aggregate& aggregate, std::span<const GroupId> groups, Arena& arena);

}  // namespace weir::engine
