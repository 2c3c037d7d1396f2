// The second pass of top_n.h.

#include "plan/top_n.h"

#include <algorithm>

#include "pg/expression_compiler.h"
#include "plan/branches.h"
#include "plan/flow.h"
#include "plan/partitioned_windows.h"
#include "plan/sources.h"

namespace weir::plan {
namespace {

bool reads_a_relation_twice(const Plan& plan) {
  return std::ranges::any_of(plan.inputs, [&](const Input* input) {
    return std::ranges::count(plan.inputs, input->relation, &Input::relation) > 1;
  });
}

// Whether the order in which rows come is the same wherever batches and steps end. If a stream is
// read twice it could be made so, but only by taking one event at a time.
bool has_fixed_order(const Flow& flow) {
  if (flow.timeline.input < 0 && (flow.has_held() || reads_a_relation_twice(flow.plan)))
    return false;
  return std::ranges::all_of(flow.plan.stages, [](const Stage& stage) {
    return keeps_events(stage) && stage.as<Join>() == nullptr &&
           stage.as<PartitionRows>() == nullptr;
  });
}

void compute_values(Flow& flow, TopN& top) {
  pg::Array<Expr**> values;
  for (TopN::Value& value : top.values) values.push_back(&value.expression);
  flow.hand_over(values);
  for (const auto& [expression, column] : top.values) {
    if (pg::referenced_column(expression) != column)
      flow.add({pg::make(Compute{expression, column})});
  }
}

Stage make_stage(TopN& top) {
  const auto [row_number, rank, dense_rank] = top.numbers;
  Stage stage{&top, columns({top.tie_column, top.closes}), columns({row_number, rank, dense_rank}),
              true};
  for (const int column : top.partition) stage.reads = bms_add_member(stage.reads, column);
  for (const TopN::SortKey& key : top.order) stage.reads = bms_add_member(stage.reads, key.column);
  return stage;
}

}  // namespace

int take_closing_column(Flow& flow, const pg::Array<int>& partition) {
  for (int i = flow.bounds.size() - 1; i >= 0; --i) {
    const Bound& bound = flow.bounds[i];
    if (std::ranges::count(partition, bound.column) == 0) continue;
    // The rows need not wait twice.
    if (flow.closes == bound.closes) flow.closes = -1;
    return bound.closes;
  }
  return -1;
}

Ties choose_ties(Flow& flow) {
  const bool by_arrival = !flow.retracts() && has_fixed_order(flow);
  flow.plan.keeps_order |= by_arrival && flow.timeline.input < 0;
  // A window's IDs rise with arrival. Those of groups depend on when the groups were written.
  return {by_arrival, flow.retracts() && !flow.has_grouped() ? flow.id_column() : -1};
}

void start_after_selection(Flow& flow, int closes, bool retracts) {
  pg::Array<Bound> bounds;
  for (const Bound& bound : flow.bounds) {
    if (bound.closes == closes) bounds.push_back(bound);
  }
  flow.start_anew(bounds);
  flow.has_lost_time |= closes < 0;
  if (retracts) flow.retract_by_value();
}

void plan_top_n(Flow& flow, TopN& top) {
  top.closes = take_closing_column(flow, top.partition);
  compute_values(flow, top);
  const Ties ties = choose_ties(flow);
  top.input_retracts = flow.retracts();
  top.ties_by_arrival = ties.by_arrival;
  top.tie_column = ties.column;

  // With no order, a row only ever goes to the end.
  const bool only_grows = top.ties_by_arrival && top.order.empty();
  const bool retracts = top.closes < 0 && !only_grows;
  if (retracts && flow.options.emit_final && flow.has_window) {
    refuse("emit = 'final' for a top-N that is not within one window",
           "Its rows would change. Partition it by window_start or window_end, as in row_number() "
           "OVER (PARTITION BY window_end ORDER BY ...), or leave the option out.");
  }

  List* keys = NIL;
  for (const int column : top.partition) keys = lappend(keys, reference_to(flow.plan, column));
  top.partitioning = flow.add_partitioning(keys, top.closes >= 0 ? 1 : 0, "a key of a top-N");
  top.table = flow.add_node_table();
  flow.add(make_stage(top));
  start_after_selection(flow, top.closes, retracts);
}

}  // namespace weir::plan
