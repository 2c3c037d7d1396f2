// The partial aggregates of plan::Panes, in memory: a group for each pane and key.
#pragma once

#include "engine/memory.h"
#include "plan/time_stages.h"
#include "runtime/operator.h"

namespace weir::runtime {

// If a method throws, it must be discarded.
class PaneTable {
 public:
  PaneTable(const plan::Panes& panes, Context& context);

  void update(const engine::Batch& batch, std::span<const CallInput> inputs, engine::Arena& arena);

  // Takes in rows like those that rows() gives.
  void merge(const engine::Batch& batch, engine::Arena& arena);

  // Row i of the result has the key and the saved states of groups[i].
  engine::Batch rows(std::span<const engine::GroupId> groups, engine::Arena& arena);

  // One column of the plan that is a key, as in rows().
  engine::Column key(int column, std::span<const engine::GroupId> groups,
                     engine::Arena& arena) const;

  [[nodiscard]] std::vector<engine::GroupId> all_groups() const;
  [[nodiscard]] std::size_t size() const { return keys_.size(); }
  [[nodiscard]] std::size_t bytes() const;

 private:
  const engine::GroupId* locate(const engine::Batch& batch, engine::Arena& arena);

  const plan::Panes& panes_;
  const plan::Plan& plan_;
  engine::CountedMemory memory_;
  std::vector<pg::KeyType> types_;
  pg::KeyTable keys_;
  std::vector<std::unique_ptr<engine::Aggregate>> aggregates_;
};

// For a hop: merges the table's panes into the runs of windows that they are in, and pushes those.
void push_window_runs(PaneTable& table, const plan::Panes& panes, Operator& next, Context& context,
                      engine::Arena& arena);

}  // namespace weir::runtime
