// The partial aggregates of plan::Panes, in memory: a group for each pane and series. A series is
// a value of the other keys. Only a series' last few panes are searched, so rows that come far out
// of order may give a pane several groups.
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

  struct Place {
    int64 pane;
    engine::GroupId series;
    engine::GroupId older;  // the group that the series got before this one
  };
  [[nodiscard]] Place place_of(engine::GroupId group) const { return places_[group]; }

  [[nodiscard]] std::vector<engine::GroupId> all_groups() const;
  [[nodiscard]] std::size_t size() const { return places_.size(); }
  [[nodiscard]] std::size_t bytes() const;

 private:
  const engine::GroupId* locate(const engine::Batch& batch, engine::Arena& arena);
  engine::GroupId find_or_add(engine::GroupId series, int64 pane);

  const plan::Panes& panes_;
  const plan::Plan& plan_;
  engine::CountedMemory memory_;
  std::vector<int> key_columns_;
  pg::KeyTable series_;
  std::pmr::vector<Place> places_{&memory_};

  // By series: the group that it last got. Nearly all of its rows are for that one.
  struct Newest {
    int64 pane = engine::kNever;
    engine::GroupId group = engine::kNoGroup;
  };
  std::pmr::vector<Newest> newest_{&memory_};
  std::vector<std::unique_ptr<engine::Aggregate>> aggregates_;
};

// For a hop: merges the table's panes into the runs of windows that they are in, and pushes those.
void push_window_runs(PaneTable& table, const plan::Panes& panes, Operator& next, Context& context,
                      engine::Arena& arena);

}  // namespace weir::runtime
