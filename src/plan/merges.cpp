#include "plan/merges.h"

#include <algorithm>
#include <utility>

#include "pg/expression_compiler.h"
#include "plan/closing.h"
#include "plan/query_parts.h"
#include "plan/set_operations.h"
#include "plan/sources.h"
#include "plan/stored_values.h"
#include "plan/time_stages.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
}

namespace weir::plan {
namespace {

using Kind = Join::Kind;
using Flows = std::array<Flow*, 2>;

// Has `work` add to the stages of a side.
template <typename Work>
void within(Plan& plan, Side& side, Work work) {
  std::swap(plan.stages, side.stages);
  work();
  std::swap(plan.stages, side.stages);
}

Flow* start_side(const Flow& above, Side& side, bool is_met = false) {
  Flow* flow = above.branch(is_met);
  const pg::Array<Stage> listed = std::exchange(side.stages, {});
  within(flow->plan, side, [&] { flow->take_all(listed); });
  return flow;
}

void end_side(Flow& above, Flow& flow, Side& side, bool is_stored) {
  pg::Array<Expr**> values;
  for (Side::Value& value : side.values) {
    if (is_stored) storable_type(value.expression, "a value that a join has to keep");
    values.push_back(&value.expression);
  }
  within(flow.plan, side, [&] { flow.hand_over(values); });
  side.retracts = flow.retracts();
  for (const Stage& stage : side.stages) above.plan.stages.push_back(stage);
  above.plan.stages.push_back({.what = &side, .holds = is_stored});
}

// The bound of a side's windows that a column is, if no row comes once they have closed.
const Bound* final_bound(const Flow& flow, int column) {
  const Bound* bound = flow.bound_of(column);
  if (bound == nullptr || bound->windows == nullptr || bound->windows->below != nullptr)
    return nullptr;
  return flow.releases_rows_by(bound->closes) ? bound : nullptr;
}

// Under emit = 'final', rows that are joined on their windows' ends, or on the starts of windows
// that are alike, can go when the window closes.
void expire_with_windows(Plan& plan, Join& join, const Flows& flows) {
  for (int key = 0; key < join.keys.size(); ++key) {
    const std::array bounds{final_bound(*flows[0], join.sides[0]->keys[key]),
                            final_bound(*flows[1], join.sides[1]->keys[key])};
    if (bounds[0] == nullptr || bounds[1] == nullptr || !close_together(*bounds[0], *bounds[1]))
      continue;
    for (Side* side : join.sides) {
      side->expires = pg::referenced_column(
          pass_up(plan, *side, reference_to(plan, bounds[side->number]->closes)));
    }
    join.horizon = kClosed;
    return;
  }
}

void keep_bounds(Flow& flow, const Join& join, const Flows& flows) {
  for (const Side* side : join.sides) {
    if (side->is_nullable || (side->number == 1 && !makes_pairs(join))) continue;
    for (const Bound& bound : flows[side->number]->bounds) {
      if (bound.closes == side->expires) flow.bounds.push_back(bound);
    }
  }
}

// Either side of a full join may be null, so its bounds are those that USING would merge. A
// transform needs them even if the query does not.
void merge_times(Flow& flow, Join& join, const Flows& flows) {
  Plan& plan = flow.plan;
  for (int key = 0; join.expires() && key < join.keys.size(); ++key) {
    const auto of = [&](int side) { return reference_to(plan, join.sides[side]->keys[key]); };
    if (flows[0]->bound_of(join.sides[0]->keys[key]) != nullptr)
      merged_time(plan, {&join}, coalesce(of(0), of(1)));
  }
  int closes = -1;
  for (const Join::MergedTime& merged : join.merged_times) {
    flow.add({pg::make(Compute{merged.value, merged.column})});
    const auto bound_in = [&](int side) {
      const Bound* bound = flows[side]->bound_of(merged.times[side]);
      return bound != nullptr && bound->closes == join.sides[side]->expires ? bound : nullptr;
    };
    const std::array bounds{bound_in(0), bound_in(1)};
    if (bounds[0] == nullptr || bounds[1] == nullptr || !close_together(*bounds[0], *bounds[1]))
      continue;
    if (closes < 0) {
      closes = compute(plan, coalesce(reference_to(plan, bounds[0]->closes),
                                      reference_to(plan, bounds[1]->closes)));
    }
    flow.bounds.push_back({merged.column, closes, bounds[0]->windows, bounds[0]->is_end});
  }
}

// Under emit = 'final', a column of a union that is a bound of like windows in each side is one
// too.
void unite_bounds(Flow& flow, const Union& merge, const pg::Array<Flow*>& flows) {
  const int width = merge.sides.empty() ? 0 : merge.sides[0]->values.size();
  for (int i = 0; i < width; ++i) {
    const Bound* first = nullptr;
    List* closings = NIL;
    for (const Side* side : merge.sides) {
      const Bound* bound =
          final_bound(*flows[side->number], pg::referenced_column(side->values[i].expression));
      if (bound == nullptr || (first != nullptr && !close_together(*first, *bound))) break;
      if (first == nullptr) first = bound;
      closings = lappend(closings, reference_to(flow.plan, bound->closes));
    }
    if (first == nullptr || list_length(closings) < merge.sides.size()) continue;
    flow.bounds.push_back({merge.sides[0]->values[i].column,
                           union_column(flow.plan, merge, closings), first->windows,
                           first->is_end});
  }
}

void mark_probes(const Side& side) {
  for (const Stage& stage : side.stages) {
    if (Input* input = stage.as<Input>()) ++input->probes;
  }
}

bool follows_all_streams(const Stage& stage) {
  const Delay* delay = stage.as<Delay>();
  return delay != nullptr &&
         (stage.timeline.input < 0 || delay->horizon.of == engine::Horizon::Of::kWatermark);
}

void plan_one_sided(Flow& flow, const Join& join, const Flow& probe) {
  if (probe.has_held() || probe.has_lost_time) {
    refuse("a moving window joined with rows that wait, or that come of a join of streams,",
           "The window would have moved on. Join it to the stream first, or fill a stream with "
           "those rows and join that.");
  }
  mark_probes(*join.sides[0]);
  flow.plan.keeps_order = true;
  flow.timeline = probe.timeline;
}

// The pairs are found at once, and then wait for the watermark.
void plan_interval(Flow& flow, Join& join, const Flows& flows) {
  join.due = new_column(flow.plan, INT8OID);
  flow.add({.what = &join, .fills = columns({join.mark, join.due}), .holds = true});
  flow.wait_in_order(join.due);
  flow.timeline.lag += join.reach;
  flow.skew.spread = flows[0]->skew.spread + join.reach + flows[1]->skew.spread;
  flow.skew.punctual = columns({join.sides[0]->time, join.sides[1]->time});
  flow.has_window = true;
}

// See runtime/joins/join_table.h.
StateTable side_table(const Join& join) {
  StateTable table{.columns =
                       "key bigint NOT NULL, rank bigint NOT NULL, serial bigint NOT NULL,"
                       " due bigint, run bytea NOT NULL",
                   .options = "WITH (toast_tuple_target = 8160)"};
  table.indexes.push_back("(key, rank, serial)");
  if (join.expires()) table.indexes.push_back("(due)");
  return table;
}

// Rows are found by a hash of their keys, so the residual begins by comparing those.
void compare_keys(Join& join) {
  if (is_exact_key(join)) return;
  List* conditions = NIL;
  for (int key = 0; key < join.keys.size(); ++key) {
    const pg::KeyType& type = join.keys[key];
    const auto of = [&](int side) {
      return pg::make_column_reference(join.sides[side]->keys[key], type.value);
    };
    Expr* test = make_opclause(type.equality, BOOLOID, false, of(0), of(1), InvalidOid,
                               type.value.collation);
    if (bms_is_member(key, join.null_keys)) {
      test->type = T_DistinctExpr;
      test = make_notclause(test);
    }
    conditions = lappend(conditions, test);
  }
  conditions = list_concat(conditions, make_ands_implicit(join.residual));
  if (conditions != NIL) join.residual = make_ands_explicit(conditions);
}

// The watermark says nothing about rows that may come after it has passed their time.
void forget_time_bound(Join& join) {
  for (Side* side : join.sides) side->time = side->expires = -1;
}

}  // namespace

bool is_exact_key(const Join& join) {
  return join.keys.size() == 1 && join.null_keys == nullptr && !join.keys[0].value.stored_as_text &&
         pg::choose_key_comparison(join.keys[0]).method == pg::KeyMethod::kWord;
}

bool moves_what_it_meets(const Plan& plan, const Input& input) {
  const auto is_input = [&](const Stage& stage) { return stage.as<Input>() == &input; };
  return std::ranges::any_of(plan.stages, [&](const Stage& stage) {
    const Join* join = stage.as<Join>();
    return join != nullptr && join->is_one_sided &&
           std::ranges::any_of(join->sides[0]->stages, is_input) &&
           std::ranges::any_of(join->sides[1]->stages, follows_all_streams);
  });
}

bool may_grow(const Side* side) { return !side->retracts && !is_single_row(side->head); }

void plan_union(Flow& flow, Union& merge) {
  pg::Array<Flow*> flows;
  for (Side* side : merge.sides) flows.push_back(start_side(flow, *side));
  unite_bounds(flow, merge, flows);
  for (Side* side : merge.sides) {
    end_side(flow, *flows[side->number], *side, false);
    flow.inherit(*flows[side->number]);
  }
  // Some rows would be past being late, and others not.
  flow.has_lost_time |= flow.has_held() && !std::ranges::all_of(flows, &Flow::has_held);
  flow.add({&merge});
}

void plan_join(Flow& flow, Join& join) {
  const Flows flows{start_side(flow, *join.sides[0]),
                    start_side(flow, *join.sides[1], join.is_one_sided)};
  if (flows[0]->has_lost_time || flows[1]->has_lost_time) forget_time_bound(join);
  const bool is_interval = join.expires();
  if (!is_interval) expire_with_windows(flow.plan, join, flows);
  for (Side* side : join.sides) {
    Flow& below = *flows[side->number];
    if (is_interval)
      within(flow.plan, *side, [&] { below.admit_in_time(side->time, "an interval join"); });
    const bool is_kept = side->number == 1 || !join.is_one_sided;
    end_side(flow, below, *side, is_kept);
    if (is_kept) side->table = flow.add_table(side_table(join));
    if (side->number == 0 || !join.is_one_sided) flow.inherit(below);
  }

  if (!join.is_one_sided && !is_repeatable(join.residual)) {
    refuse("a condition whose value may change, in an outer join or a subquery over a stream,",
           "It has a subquery, or a function that is not immutable. Compute its value below the "
           "join.");
  }
  compare_keys(join);
  if (is_interval) {
    plan_interval(flow, join, flows);
  } else if (join.is_one_sided) {
    plan_one_sided(flow, join, *flows[0]);
  } else if (join.expires()) {
    keep_bounds(flow, join, flows);
  } else {
    flow.has_lost_time = true;
    if (join.kind != Kind::kInner && join.kind != Kind::kSemi) flow.retract_by_value();
    flow.plan.has_unbounded_join |= std::ranges::any_of(join.sides, may_grow);
  }
  if (!is_interval)
    flow.add({.what = &join, .fills = columns({join.mark}), .holds = !join.is_one_sided});
  merge_times(flow, join, flows);
}

}  // namespace weir::plan
