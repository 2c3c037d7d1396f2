#include "plan/pattern.h"

#include <algorithm>

#include "pg/expression_compiler.h"
#include "plan/flow.h"
#include "plan/level.h"
#include "plan/sources.h"
#include "plan/stored_values.h"
#include "plan/time_stages.h"

extern "C" {
#include "utils/typcache.h"
}

namespace weir::plan {
namespace {

void check_ascends(const PatternCall::Key& first) {
  const Oid type = pg::value_type_of(first.value).base;
  if (first.clause->sortop != lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr) {
    refuse("MATCH_RECOGNIZE in descending order",
           "Begin its ORDER BY with the stream's time, ascending.");
  }
}

}  // namespace

// The first pass.
void Level::plan_pattern() {
  Node* source = pg::each<Node>(query_->jointree->fromlist)[0];
  if (reads(source) == Reads::kTables) {
    refuse("a stream in a subquery of MATCH_RECOGNIZE",
           "Join it before the pattern, in a subquery in FROM.");
  }
  plan_from(source);
  Pattern& pattern = *pg::make(Pattern{read_pattern(query_)});
  PatternCall& call = pattern.call;
  if (!has_events_ && call.order.empty()) {
    refuse("MATCH_RECOGNIZE without ORDER BY, over rows that are not events,",
           "Order it by the stream's time.");
  }
  if (call.within && call.order.empty()) {
    pattern.time = event_column(*plan_, head_, kOwnTime);
    call = read_pattern(query_, nullptr, reference_to(*plan_, pattern.time));
  } else if (call.order.empty() && plan_->has_sorted_input) {
    refuse("MATCH_RECOGNIZE without ORDER BY, above a subquery or view that has one,",
           "Move the ORDER BY into it.");
  }

  Stage stage{.what = &pattern, .holds = true};
  const auto column_of = [&](const Expr* value) {
    const int column = compute(*plan_, translate(value));
    stage.reads = bms_add_member(stage.reads, column);
    return column;
  };
  for (const PatternCall::Key& key : call.partition) {
    check_equality(key.clause, key.value);
    pattern.partition.push_back(column_of(key.value));
  }
  for (const PatternCall::Key& key : call.order) {
    if (pattern.time >= 0) {
      pattern.peer_order.push_back({input_for(call, key.value), key.clause});
      continue;
    }
    check_ascends(key);
    pattern.time = column_of(key.value);
  }
  for (Expr* input : pg::each<Expr>(call.inputs)) {
    storable_type(input, "a value that a pattern has to keep");
    pattern.inputs.push_back(column_of(input));
  }

  List* results = NIL;
  for (const PatternTerm& term : call.results) {
    results = lappend(results, add_column(*plan_, pg::value_type_of(term.value)));
    pattern.results.push_back(pg::referenced_column(llast(results)));
    stage.fills = bms_add_member(stage.fills, pattern.results.back());
  }
  plan_->stages.push_back(stage);
  for (int number = 1; const Expr* output : pg::each<Expr>(call.outputs)) {
    Expr* value = with_results(output, results);
    outputs_[number++] =
        may_be_volatile(pg::as(value)) ? reference_to(*plan_, compute(*plan_, value)) : value;
  }
}

bool Pattern::outwaits_time() const {
  const auto reads_ahead = [](const PatternTerm& term) { return term.moved > 0; };
  return !call.within || std::ranges::any_of(call.terms, reads_ahead) ||
         std::ranges::any_of(call.results, reads_ahead);
}

void plan_pattern(Flow& flow, const Stage& stage) {
  constexpr const char* kName = "MATCH_RECOGNIZE";
  Pattern& pattern = *stage.as<Pattern>();
  if (pattern.time >= 0) {
    flow.put_in_order(pattern.time, kName);
  } else {
    flow.need_events(kName);
    if (flow.has_held()) {
      refuse("MATCH_RECOGNIZE without ORDER BY, above a window that keeps events waiting,",
             "They are no longer in the stream's order. Order by the stream's time.");
    }
  }
  flow.plan.keeps_order |= flow.timeline.input < 0;

  List* keys = NIL;
  for (const int column : pattern.partition) keys = lappend(keys, reference_to(flow.plan, column));
  const bool has_timers = pattern.call.within || !pattern.peer_order.empty();
  pattern.partitioning = flow.add_partitioning(keys, has_timers ? 1 : 0, "a PARTITION BY key");
  pattern.table = flow.add_node_table();

  // A timer is noticed late, and only its partition is then put right. A target must get its rows
  // in an order that does not depend on that.
  const bool sorts = has_timers && flow.options.is_transform;
  Stage own = stage;
  if (sorts)
    own.fills =
        bms_add_member(bms_copy(own.fills), pattern.decided = new_column(flow.plan, INT8OID));
  flow.add(own);
  flow.start_anew({});
  flow.has_window = flow.has_lost_time = true;
  if (!sorts) return;
  constexpr engine::Horizon kReached{engine::Horizon::Of::kWatermark, 1};
  flow.add({.what = pg::make(
                Delay{"the order of matches", pattern.decided, kReached, true, flow.add_queue()}),
            .reads = columns({pattern.decided}),
            .holds = true});
}

}  // namespace weir::plan
