// Between an aggregate call and the items of its trees: how a row's inputs become an entry, and how
// items become batches that an aggregate can take.
#pragma once

#include <functional>
#include <vector>

#include "engine/aggregates/aggregate.h"
#include "engine/aggregates/tree_node.h"
#include "engine/expression.h"
#include "plan/plan.h"

namespace weir::runtime {

// An entry has, for each input, whether it is null and otherwise its value. For a call that merges,
// it is the state itself.
class EntryFormat {
 public:
  explicit EntryFormat(const plan::AggregateCall& call);

  [[nodiscard]] bool holds_states() const { return holds_states_; }

  // The result points into `inputs` or `buffer`. Raises and throws.
  std::string_view write(std::span<const engine::Column> inputs, engine::Row row,
                         std::string& buffer) const;

  // The inputs of some entries, given as variable-length values. They last as long as the arena's
  // and the current memory context's contents. Raises and throws.
  std::span<const engine::Column> read(std::span<const engine::Word> entries,
                                       engine::Arena& arena) const;

 private:
  bool holds_states_;
  std::vector<pg::ValueType> types_;
};

// A call's arguments for a part that holds its inputs.
std::span<const engine::Column> arguments_of(const engine::Expressions& arguments,
                                             const engine::AggregateInput& part,
                                             engine::Arena& arena);

// Gathers items into batches, and keeps each group's in their order.
class TreeParts {
 public:
  // The part's columns are the call's inputs, or else one of saved states. Its weights are
  // positive.
  using Take = std::function<void(const engine::AggregateInput& part, bool of_states)>;

  // It takes back what `take` takes from the arena.
  TreeParts(const EntryFormat& format, engine::Arena& arena, Take take)
      : format_(format), arena_(arena), take_(std::move(take)) {}

  // A group's items come together, as from engine::cover_tree().
  void add(engine::GroupId group, const engine::TreeItem& item, bool is_state);

  // Passes on all that is waiting.
  void drain();

 private:
  struct Queue {
    std::string values;  // of variable length, one after another
    std::size_t used = 0;
    std::vector<engine::Word> rows;  // the offset of each value
    std::vector<engine::GroupId> groups;
    std::vector<engine::Weight> weights;
  };

  void drain(Queue& queue, bool of_states);

  const EntryFormat& format_;
  engine::Arena& arena_;
  Take take_;
  Queue inputs_;
  Queue states_;
};

}  // namespace weir::runtime
