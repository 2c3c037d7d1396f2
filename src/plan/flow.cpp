#include "plan/flow.h"

#include <algorithm>
#include <utility>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/closing.h"
#include "plan/conditions.h"
#include "plan/over.h"
#include "plan/panes.h"
#include "plan/partitioned_windows.h"
#include "plan/sources.h"
#include "plan/stored_values.h"
#include "plan/time_stages.h"
#include "plan/time_windows.h"
#include "plan/ttl.h"

namespace weir::plan {
namespace {

using Consumer = PendingWindow::Consumer;

void plan_window(Flow& flow, const Window& window) {
  switch (window.call.kind) {
    case WindowCall::Kind::kTumble:
    case WindowCall::Kind::kHop:
    case WindowCall::Kind::kTilt:
      return plan_fixed_windows(flow, window);
    case WindowCall::Kind::kSliding:
      return plan_sliding_window(flow, window);
    case WindowCall::Kind::kSession:
      return plan_sessions(flow, window);
    case WindowCall::Kind::kLastRows:
    case WindowCall::Kind::kFirstRows:
    case WindowCall::Kind::kBatchRows:
      return plan_count_window(flow, window);
  }
}

template <typename Wanted>
void compute_inputs_if(Plan& plan, Grouping* grouping, Wanted is_wanted) {
  const auto replace = [&](Expr*& expression, Expr* condition) {
    if (expression == nullptr || IsA(expression, Const)) return;
    Expr* value = only_where(condition, expression);
    if (is_wanted(value)) expression = reference_to(plan, compute(plan, value));
  };
  if (grouping == nullptr) {
    for (Output& each : plan.outputs) replace(each.expression, nullptr);
    return;
  }
  for (GroupKey& key : grouping->keys) replace(key.expression, nullptr);
  for (AggregateCall& call : grouping->aggregates) {
    replace(call.filter, nullptr);
    for (Expr*& input : pg::each<Expr>(call.inputs)) replace(input, call.filter);
  }
}

// Moves the first stage, a filter, behind the joins that follow it. Returns false if none does.
bool put_behind_joins(std::span<Stage> stages) {
  std::size_t end = 0;
  for (std::size_t i = 1; i < stages.size(); ++i) {
    if (stages[i].as<Lookup>() != nullptr) {
      end = i + 1;
    } else if (stages[i].as<Filter>() == nullptr) {
      break;
    }
  }
  if (end > 0) std::rotate(stages.data(), stages.data() + 1, stages.data() + end);
  return end > 0;
}

}  // namespace

void Flow::run(Plan& plan, const catalog::ViewOptions& options) {
  Flow flow(plan, options);
  flow.result_ = result_grouping(plan, options.emit_final);
  const pg::Array<Stage> listed = std::exchange(plan.stages, {});
  for (std::span<Stage> rest = listed.span(); !rest.empty();) {
    // Once a window has been settled, its rows may change, and can then no longer be joined.
    if (rest[0].as<Filter>() != nullptr && flow.needs_pending(rest[0]) && put_behind_joins(rest))
      continue;
    flow.take(rest[0]);
    rest = rest.subspan(1);
  }
  if (plan.grouping == nullptr) {
    flow.output();
  } else {
    // They were listed apart, from the grouping on.
    std::swap(plan.stages, plan.final_stages);
  }
  find_carried_columns(plan);
}

bool Flow::needs_pending(const Stage& stage) const {
  return pending_ != nullptr && pending_->is_needed_for(read_by(stage));
}

void Flow::take(const Stage& stage) {
  if (Grouping* grouping = stage.as<Grouping>()) return group(*grouping);
  if (needs_pending(stage)) settle(Consumer::kOther);
  has_window_ = has_window_ || stage.as<Window>() != nullptr || stage.as<Over>() != nullptr;
  if (const Window* window = stage.as<Window>()) return plan_window(*this, *window);
  if (stage.as<Over>() != nullptr) return plan_over(*this, stage);
  if (const Filter* filter = stage.as<Filter>()) check_repeatable(filter->condition);
  if (const Compute* step = stage.as<Compute>()) check_repeatable(step->value);
  if (stage.as<Lookup>() != nullptr && retracts()) {
    refuse("a join on a value that changes as events come",
           "Use emit = 'final', or join the continuous view to the table in a plain view.");
  }
  add(stage);
}

void Flow::add(Stage stage) {
  has_held_ = has_held_ || stage.holds;
  plan.stages.push_back(stage);
}

int Flow::value_of(Expr* expression) {
  check_repeatable(expression);
  return compute(plan, expression);
}

// A row that leaves must give the values that it gave when it came.
void Flow::check_repeatable(const void* tree) const {
  if (retracts() && !is_repeatable(tree)) {
    refuse("an expression whose value may change, over rows that can change too,",
           "It has a subquery, an enum's label, or a function that is not immutable. Apply it to "
           "the events, below the inner grouping or window, or when you read the view.");
  }
}

void Flow::settle(Consumer consumer, Grouping* grouping) {
  if (pending_ != nullptr) std::exchange(pending_, nullptr)->settle(*this, consumer, grouping);
}

void Flow::group(Grouping& grouping) {
  grouping.number = groupings_++;
  const pg::Array<Bound> bounds_above = bounds_among_keys(*this, grouping);
  settle(Consumer::kGrouping, &grouping);
  for (const AggregateCall& call : grouping.aggregates)
    check_repeatable(list_make2(call.filter, call.inputs));
  for (const GroupKey& key : grouping.keys) check_repeatable(key.expression);
  check_has_window();
  if (options.emit_final) close_groups(*this, grouping);
  if (is_last(&grouping)) plan_ttl(*this, grouping);

  use_panes_for_hop(*this, grouping);
  if (retracts()) {
    grouping.retracts = true;
    grouping.id_column = std::exchange(id_, -1);
    choose_retracting_methods(grouping);
  }

  bounds = bounds_above;
  has_final_groups = false;
  closes = -1;
  session_end = -1;
  has_held_ = true;
  if (is_last(&grouping)) {
    plan.grouping = &grouping;
    std::swap(plan.stages, plan.final_stages);
    return;
  }
  if (!plan::closes(grouping)) grouping.output_id_column = start_retracting();
  add({&grouping});
}

void Flow::output() {
  check_has_window();
  int ttl_key = pending_ == nullptr ? admit_by_ttl(*this) : -1;
  if (closes >= 0) {
    compute_inputs(nullptr);
    add({.what = pg::make(Delay{"windows to close", closes, kClosed, true, add_queue()}),
         .reads = columns({closes}),
         .holds = true});
  }
  settle(Consumer::kOutputs);
  if (ttl_key < 0) ttl_key = admit_by_ttl(*this);
  if (ttl_key >= 0) expire_rows(*this, nullptr, "ttl", ttl_key, ttl_horizon(options));
  plan.id_column = id_;
}

void Flow::check_has_window() const {
  if (options.emit_final && !has_window_) {
    refuse("emit = 'final' without a window",
           "With no window, no watermark says when a row is final. Read from tumble(), hop(), "
           "session() or batch_rows(), or leave the option out.");
  }
}

void Flow::need_events(const char* what) const {
  if (groupings_ > 0) {
    refuse(psprintf("%s above an aggregate or DISTINCT", what),
           "Only tumble() and hop() can be stacked. Apply it to the stream itself, or when you "
           "read the view.");
  }
  if (pending_ != nullptr || retracts()) {
    refuse(psprintf("%s over %s()", what, pending_name_),
           "Rows leave the inner window, or change in it. Apply it to the stream itself.");
  }
}

void Flow::need_clock(int time, const char* what) {
  need_events(what);
  if (time != scan_column(plan, time_attribute(plan.stream))) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("%s needs a clock and a watermark, and this time has none", what),
            errdetail("They follow the stream's event_time column or, if it has none, the time "
                      "of arrival."),
            errhint("Make the column the stream's event_time, or use the stream's own time."));
  }
  if (has_lost_time) {
    refuse(psprintf("%s over rows that wait for later events", what),
           "They may come after the watermark has passed. Apply it to the stream itself.");
  }
  plan.uses_time = true;
}

void Flow::put_in_order(int time, const char* what) {
  constexpr auto kWatermark = engine::Horizon::Of::kWatermark;
  need_clock(time, what);
  add({pg::make(TimeCheck{time}), columns({time})});
  drop_late(time, {kWatermark, 0}, "the watermark had passed the event's time");
  order_stage_ = plan.stages.size();
  add({.what = pg::make(Delay{"time order", time, {kWatermark, 1}, true, add_queue()}),
       .reads = columns({time}),
       .holds = true});
}

void Flow::drop_late(int value, engine::Horizon horizon, const char* message) {
  plan.uses_time = true;
  const bool follows_clock = horizon.of == engine::Horizon::Of::kClock;
  if (has_held_ && (!follows_clock || last_grouping(plan) != nullptr)) return;
  const int now = scan_column(plan, follows_clock ? kClock : kWatermark);
  const int event = has_held_ ? -1 : scan_column(plan, kEventRow);
  add({pg::make(Late{value, horizon, now, event, message}), columns({value, now, event})});
}

void Flow::defer(PendingWindow* window, const char* name) {
  pending_ = window;
  pending_name_ = name;
}

void Flow::compute_inputs(Grouping* grouping, const Bitmapset* except) {
  compute_inputs_if(plan, grouping,
                    [&](Expr* value) { return !bms_overlap(columns_in(value), except); });
}

void Flow::compute_inputs_before_waiting(Grouping* grouping) {
  // A row that may yet be dropped must not raise the errors of one that counts.
  const auto keeps_rows = [](const Stage& stage) {
    return stage.as<Compute>() != nullptr || stage.as<Sessions>() != nullptr;
  };
  if (!std::ranges::all_of(plan.stages.span().subspan(order_stage_ + 1), keeps_rows)) return;

  Bitmapset* later = nullptr;
  const auto can_go_first = [&](Expr* value) {
    return !bms_overlap(columns_in(value), later) && can_store(pg::value_type_of(value));
  };
  const auto move_computations = [&](int first) {
    for (Stage* stage = plan.stages.begin() + first; stage != plan.stages.end(); ++stage) {
      if (stage->as<Compute>() != nullptr && can_go_first(stage->as<Compute>()->value)) {
        std::rotate(plan.stages.begin() + order_stage_++, stage, stage + 1);
      } else {
        later = bms_union(later, filled_by(*stage));
      }
    }
  };
  move_computations(order_stage_ + 1);
  const int first_new = plan.stages.size();
  compute_inputs_if(plan, grouping, can_go_first);
  move_computations(first_new);
}

int Flow::start_retracting() { return id_ = new_column(plan, INT8OID); }

int Flow::add_partitioning(const List* keys, int deadlines, const char* role) {
  Partitioning& partitioning = plan.partitionings.push_back({{}, deadlines});
  for (Expr* key : pg::each<Expr>(keys)) partitioning.keys.push_back(key_type(key, role));
  return plan.partitionings.size() - 1;
}

const Bound* Flow::bound_of(int column) const {
  const Bound* found = std::ranges::find(bounds, column, &Bound::column);
  return found == bounds.end() ? nullptr : found;
}

}  // namespace weir::plan
