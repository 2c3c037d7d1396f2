#include "plan/panes.h"

#include <algorithm>
#include <utility>

#include "pg/expression_compiler.h"
#include "plan/sources.h"
#include "plan/stored_values.h"
#include "plan/time_stages.h"

namespace weir::plan {
namespace {

// Moves the grouping's aggregates into new Panes, which have these columns as their keys.
Panes* add_panes(Flow& flow, Grouping& grouping, Bitmapset* keys, Bitmapset* fills) {
  Plan& plan = flow.plan;
  auto* panes = pg::make<Panes>();
  Bitmapset* reads = bms_copy(keys);
  fills = bms_union(fills, keys);
  for (int column = -1; (column = bms_next_member(keys, column)) >= 0;) {
    Expr* key = reference_to(plan, column);
    panes->keys.push_back({key, key_type(key, "a grouping key"), column});
  }
  for (AggregateCall& call : grouping.aggregates) {
    const int state = panes->aggregates.push_back(call).column = new_column(plan, BYTEAOID);
    reads = bms_join(reads, columns_in(list_make2(call.filter, call.inputs)));
    fills = bms_add_member(fills, state);
    merge_states(plan, call, state);
  }
  flow.add({.what = panes, .reads = reads, .fills = fills, .holds = true});
  return panes;
}

Bitmapset* columns_of_keys(const Grouping& grouping) {
  Bitmapset* keys = nullptr;
  for (const GroupKey& key : grouping.keys) keys = bms_join(keys, columns_in(key.expression));
  return keys;
}

bool is_overlapping_hop(const Stage& stage) {
  const FixedWindows* hop = stage.as<FixedWindows>();
  if (hop == nullptr || hop->expires >= 0 || hop->below != nullptr) return false;
  const auto uniform = hop->grids[0].uniform();
  return uniform && uniform->size > uniform->slide;
}

// Whether a row can pass it without its windows, or it is a Late that a HopPane can stand for.
bool can_precede_panes(const Stage& stage, const Bitmapset* bounds) {
  if (const Late* late = stage.as<Late>()) return late->event >= 0;
  return (stage.as<Filter>() != nullptr || stage.as<Compute>() != nullptr ||
          stage.as<Lookup>() != nullptr) &&
         !bms_overlap(read_by(stage), bounds);
}

bool only_keys_need(const Grouping& grouping, const Bitmapset* bounds) {
  const auto is_unmixed = [&](const GroupKey& key) {
    const Bitmapset* used = columns_in(key.expression);
    return !bms_overlap(used, bounds) ||
           (bms_is_subset(used, bounds) && is_repeatable(key.expression));
  };
  const auto needs_them = [&](const AggregateCall& call) {
    return bms_overlap(columns_in(list_make2(call.filter, call.inputs)), bounds);
  };
  const auto is_a_bound = [&](const Deadline& deadline) {
    return bms_is_member(deadline.column, bounds) && deadline.clock < 0;
  };
  return std::ranges::all_of(grouping.keys, is_unmixed) &&
         std::ranges::none_of(grouping.aggregates, needs_them) &&
         std::ranges::all_of(grouping.deadlines, is_a_bound);
}

// Replaces a hop, and each Late on its bounds, by a HopPane. A ttl's Late comes after the filters,
// and the events that those drop are not late. Returns the last.
const HopPane* find_panes_instead(Plan& plan, const Stage& hop) {
  const FixedWindows* windows = hop.as<FixedWindows>();
  const HopPane blank{windows,
                      windows->grids[0].uniform().value_or(pg::WindowGrid::Uniform{}),
                      {},
                      windows->time,
                      new_column(plan, INT8OID),
                      new_column(plan, INT8OID)};
  pg::Array<const Late*> lates;
  Bitmapset* reads = columns({blank.time});
  HopPane* pane = nullptr;
  for (const Stage& stage : std::exchange(plan.stages, {})) {
    const Late* late = stage.as<Late>();
    if (late != nullptr && bms_is_member(late->value, hop.fills)) {
      lates.push_back(late);
      reads = bms_union(reads, columns({late->now, late->event}));
    } else if (&stage != &hop) {
      plan.stages.push_back(stage);
      continue;
    }
    if (pane == nullptr || plan.stages.back().as<HopPane>() != pane) {
      pane = pg::make(blank);
      plan.stages.push_back({pane, nullptr, columns({blank.pane, blank.first_open})});
    }
    plan.stages.back().reads = reads;
    pane->lates = {};
    for (const Late* each : lates) pane->lates.push_back(each);
  }
  return pane;
}

}  // namespace

bool can_use_panes(const Grouping& grouping) {
  return std::ranges::all_of(grouping.aggregates, [](const AggregateCall& call) {
    return call.aggref != nullptr && call.distinct.empty() && !call.merges &&
           pg::can_merge(call.aggref) && pg::ignores_order(call.aggref);
  });
}

void use_panes_for_sliding(Flow& flow, Grouping& grouping, int pane, engine::Horizon horizon) {
  Panes* panes =
      add_panes(flow, grouping, bms_add_member(columns_of_keys(grouping), pane), nullptr);
  panes->pane = pane;
  panes->horizon = horizon;
  panes->queue = flow.add_queue();
}

void use_panes_for_hop(Flow& flow, Grouping& grouping) {
  Plan& plan = flow.plan;
  Stage* place =
      std::find_if(plan.stages.begin() + flow.head_place(), plan.stages.end(), is_overlapping_hop);
  if (place == plan.stages.end() || flow.retracts() || !can_use_panes(grouping)) return;
  FixedWindows& hop = *place->as<FixedWindows>();
  Bitmapset* bounds = place->fills;
  const std::span<const Stage> between(place + 1, plan.stages.end());
  const auto can_precede = [&](const Stage& stage) { return can_precede_panes(stage, bounds); };
  if (!std::ranges::all_of(between, can_precede) || !only_keys_need(grouping, bounds)) return;

  const HopPane* pane = find_panes_instead(plan, *place);
  Bitmapset* keys = columns({pane->pane, pane->first_open});

  flow.compute_inputs(&grouping, bounds);
  hop.time = -1;
  hop.first = new_column(plan, INT8OID);
  hop.last = new_column(plan, INT8OID);
  Bitmapset* range = columns({hop.first, hop.last});
  keys = bms_join(keys, bms_difference(columns_of_keys(grouping), bounds));
  Panes* panes = add_panes(flow, grouping, keys, range);
  panes->pane = pane->pane;
  panes->hop = pane;
  flow.add({&hop, range, bounds});
}

}  // namespace weir::plan
