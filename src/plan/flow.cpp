#include "plan/flow.h"

#include <algorithm>
#include <utility>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/closing.h"
#include "plan/conditions.h"
#include "plan/inputs.h"
#include "plan/memory.h"
#include "plan/merges.h"
#include "plan/over.h"
#include "plan/panes.h"
#include "plan/partitioned_windows.h"
#include "plan/pattern.h"
#include "plan/preferring.h"
#include "plan/set_operations.h"
#include "plan/sources.h"
#include "plan/stored_values.h"
#include "plan/time_stages.h"
#include "plan/time_windows.h"
#include "plan/top_n.h"
#include "plan/transform.h"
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
void compute_inputs_if(Flow& flow, Grouping* grouping, Wanted is_wanted) {
  Plan& plan = flow.plan;
  const auto replace = [&](Expr*& expression, Expr* condition) {
    if (expression == nullptr || IsA(expression, Const)) return;
    Expr* value = only_where(condition, expression);
    if (is_wanted(value)) expression = reference_to(plan, flow.value_of(value));
  };
  if (grouping == nullptr) {
    for (Expr** value : flow.consumed()) replace(*value, nullptr);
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
  if (!options.is_transform) flow.result_ = result_grouping(plan, options.emit_final);
  flow.expiring_ = flow.result_ != nullptr ? flow.result_ : grouping_of_ttl(plan, options);
  flow.take_all(std::exchange(plan.stages, {}));
  if (options.is_transform) flow.allow_for_skew();  // for the punctuations that it passes on
  plan.timeline = flow.timeline;
  if (plan.grouping == nullptr) {
    flow.output();
  } else {
    // They were listed apart, from the grouping on.
    std::swap(plan.stages, plan.final_stages);
  }
  if (options.is_transform) finish_transform(plan);
  find_carried_columns(plan);
}

Flow* Flow::branch(bool is_met) const {
  catalog::ViewOptions* own = pg::make(catalog::ViewOptions(options));
  if (is_met) own->emit_final = false;
  return pg::make(Flow(plan, *own));
}

void Flow::take_all(const pg::Array<Stage>& listed) {
  check_stack_depth();
  head_ = listed[0];
  for (std::span<Stage> rest = with_rank_bounds(listed).span(); !rest.empty();) {
    // Once a window has been settled, its rows may change, and a join would be made again.
    if (rest[0].as<Filter>() != nullptr && needs_pending(rest[0]) && put_behind_joins(rest))
      continue;
    // These two still drop late events, and then start anew.
    const bool takes_events = rest[0].as<Grouping>() != nullptr || rest[0].as<Pattern>() != nullptr;
    has_events_ = has_events_ && (keeps_events(rest[0]) || takes_events);
    take(rest[0]);
    rest = rest.subspan(1);
  }
}

void Flow::inherit(const Flow& side) {
  timeline.lag = std::max(timeline.lag, side.timeline.lag);
  skew = {std::max(skew.spread, side.skew.spread), std::max(skew.extra_lag, side.skew.extra_lag)};
  has_window |= side.has_window;
  has_waited_for_windows_ |= side.has_waited_for_windows_;
  has_lost_time |= side.has_lost_time;
  has_held_ |= side.has_held_;
  has_grouped_ |= side.has_grouped_;
  if (side.retracts_) retract_by_value();
}

bool Flow::needs_pending(const Stage& stage) const {
  return pending_ != nullptr && pending_->is_needed_for(read_by(stage));
}

void Flow::take(const Stage& stage) {
  if (Grouping* grouping = stage.as<Grouping>()) return group(*grouping);
  if (TopN* top = stage.as<TopN>()) return plan_top_n(*this, *top);
  if (Preferring* best = stage.as<Preferring>()) return plan_preferring(*this, *best);
  if (Union* merge = stage.as<Union>()) return plan_union(*this, *merge);
  if (Join* join = stage.as<Join>()) return plan_join(*this, *join);
  if (Repeat* repeat = stage.as<Repeat>()) return plan_repeat(*this, *repeat);
  if (const Input* input = stage.as<Input>()) {
    timeline.input = input->number;
    if (input->kind == Input::Kind::kContents) retract_by_value();
  }
  if (needs_pending(stage)) settle(Consumer::kOther);
  has_window = has_window || stage.as<Window>() != nullptr || stage.as<Over>() != nullptr;
  if (const Window* window = stage.as<Window>()) return plan_window(*this, *window);
  if (stage.as<Over>() != nullptr) return plan_over(*this, stage);
  if (stage.as<Pattern>() != nullptr) return plan_pattern(*this, stage);
  add_remembered(*this, stage);
}

void Flow::add(Stage stage) {
  has_held_ = has_held_ || stage.holds;
  if (!sides_of(stage).empty()) head_place_ = plan.stages.size();
  stage.timeline = timeline;
  plan.stages.push_back(stage);
}

int Flow::value_of(Expr* expression) {
  if (!retracts() || !must_be_remembered(expression)) return compute(plan, expression);
  const int column = pg::referenced_column(add_column(plan, pg::value_type_of(expression)));
  add_remembered(*this, {pg::make(Compute{expression, column})});
  return column;
}

// A row that leaves must give the values that it gave when it came.
void Flow::fix_inputs(Grouping* grouping) {
  if (retracts()) compute_inputs_if(*this, grouping, must_be_remembered);
}

void Flow::settle(Consumer consumer, Grouping* grouping) {
  if (pending_ != nullptr) std::exchange(pending_, nullptr)->settle(*this, consumer, grouping);
}

void Flow::group(Grouping& grouping) {
  grouping.number = plan.groupings++;
  const pg::Array<Bound> bounds_above = bounds_among_keys(*this, grouping);
  settle(Consumer::kGrouping, &grouping);
  fix_inputs(&grouping);
  check_has_window();
  if (options.emit_final) close_groups(*this, grouping);
  if (&grouping == expiring_ && !plan_ttl(*this, grouping)) result_ = expiring_ = nullptr;

  use_panes_for_hop(*this, grouping);
  if (retracts()) {
    grouping.retracts = true;
    grouping.id_column = id_;
    choose_retracting_methods(grouping);
  }

  start_anew(bounds_above);
  if (is_last(&grouping)) {
    plan.grouping = &grouping;
    std::swap(plan.stages, plan.final_stages);
    return;
  }
  if (!plan::closes(grouping) && !has_fixed_rows(grouping))
    grouping.output_id_column = start_retracting();
  add({&grouping});
}

void Flow::start_anew(const pg::Array<Bound>& kept) {
  bounds = kept;
  skew = {};
  has_final_groups = retracts_ = has_events_ = false;
  closes = session_end = id_ = -1;
  has_held_ = has_grouped_ = true;
}

void Flow::wait_for_windows() {
  if (closes < 0) return;
  compute_inputs(nullptr);
  add({.what = pg::make(Delay{"windows to close", closes, kClosed, true, add_queue()}),
       .reads = columns({closes}),
       .holds = true});
  closes = -1;
  has_waited_for_windows_ = true;
}

void Flow::allow_for_skew() { timeline.lag += std::exchange(skew.extra_lag, 0); }

void Flow::hand_over(const pg::Array<Expr**>& values) {
  consumed_ = values;
  wait_for_windows();
  settle(Consumer::kOutputs);
  fix_inputs(nullptr);
  consumed_ = {};
}

void Flow::output() {
  check_has_window();
  if (options.emit_final && retracts() && id_ < 0 && !options.is_transform) {
    refuse("emit = 'final' for rows that can be taken back",
           "Join windows that are alike on window_start or window_end, or join streams under a "
           "time bound.");
  }
  for (Output& each : plan.outputs) consumed_.push_back(&each.expression);
  feeds_result_ = true;
  const auto admit = [&] { return retracts() ? -1 : admit_by_ttl(*this); };
  int ttl_key = pending_ == nullptr ? admit() : -1;
  if (options.is_transform && pending_ == nullptr) order_closed_windows(*this);
  wait_for_windows();
  settle(Consumer::kOutputs);
  // A result finds a row with an ID without its values.
  if (retracts()) compute_inputs_if(*this, nullptr, id_ < 0 ? must_be_remembered : reads_record);
  if (ttl_key < 0) ttl_key = admit();
  if (ttl_key >= 0) {
    expire_rows(*this, nullptr, "ttl", ttl_key, ttl_horizon(options));
  } else if (expiring_ == nullptr) {
    expire_result(*this);
  }
  plan.retracts = retracts_;
  plan.id_column = id_;
}

void Flow::check_has_window() const {
  if (options.emit_final && !has_window) {
    refuse("emit = 'final' without a window",
           "With no window, no watermark says when a row is final. Read from tumble(), hop(), "
           "session() or batch_rows() below any aggregate or DISTINCT, or leave the option out. "
           "To drop duplicates before a window, use first_rows(s, 1, partition_by => key).");
  }
}

void Flow::need_events(const char* what) const {
  if (has_grouped_) {
    refuse(psprintf("%s above an aggregate, DISTINCT, a top-N, a preference or a pattern", what),
           "Only tumble() and hop() can be stacked. Apply it to the stream itself, or when you "
           "read the view. To drop duplicates first, use first_rows(s, 1, partition_by => key).");
  }
  if (pending_ != nullptr || retracts()) {
    refuse(pending_name_ == nullptr ? psprintf("%s over rows that can change", what)
                                    : psprintf("%s over %s()", what, pending_name_),
           "Rows leave the inner window, or change in it. Apply it to the stream itself.");
  }
}

void Flow::need_clock(int time, const char* what) {
  need_events(what);
  if (!follows_clock(head_, time)) {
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
  if (has_waited_for_windows_) {
    refuse(psprintf("%s on the time of events that wait for their windows to close", what),
           "They come after the watermark has passed that time. Use window_start or window_end, or "
           "apply it to the stream itself.");
  }
  if (!bms_is_member(time, skew.punctual)) allow_for_skew();
  use_time(engine::Horizon::Of::kClock);
}

void Flow::use_time(engine::Horizon::Of of) {
  plan.uses_time = true;
  plan.uses_watermark |= of == engine::Horizon::Of::kWatermark;
  if (of == engine::Horizon::Of::kWatermark || timeline.input < 0) check_times_are_alike(plan);
}

int Flow::event_column(AttrNumber attribute) { return plan::event_column(plan, head_, attribute); }

void Flow::put_in_order(int time, const char* what) {
  admit_in_time(time, what);
  const auto is_on_other_time = [&](const Bound& bound) {
    return bound.windows != nullptr && bound.windows->time != time;
  };
  if (skew.spread > 0 && std::ranges::any_of(bounds, is_on_other_time)) {
    refuse(
        psprintf("emit = 'final' with %s by one time of a join, above a window on another,", what),
        "A row could come after its window has closed. Use the same time in both.");
  }
  wait_in_order(time);
}

void Flow::admit_in_time(int time, const char* what) {
  need_clock(time, what);
  add({pg::make(TimeCheck{time}), columns({time})});
  drop_late(time, {engine::Horizon::Of::kWatermark, 0},
            "the watermark had passed the event's time");
}

void Flow::wait_in_order(int time) {
  constexpr auto kWatermark = engine::Horizon::Of::kWatermark;
  order_stage_ = plan.stages.size();
  add({.what = pg::make(Delay{"time order", time, {kWatermark, 1}, true, add_queue()}),
       .reads = columns({time}),
       .holds = true});
  skew = {skew.spread, skew.spread, columns({time})};
}

void Flow::drop_late(int value, engine::Horizon horizon, const char* message) {
  use_time(horizon.of);
  const bool by_clock = horizon.of == engine::Horizon::Of::kClock;
  if (!has_events_ || (has_held_ && !by_clock)) return;
  const int now = event_column(by_clock ? kClock : kWatermark);
  const int event = has_held_ ? -1 : event_column(kEventRow);
  add({pg::make(Late{value, horizon, now, event, message}), columns({value, now, event})});
}

void Flow::defer(PendingWindow* window, const char* name) {
  pending_ = window;
  pending_name_ = name;
}

void Flow::compute_inputs(Grouping* grouping, const Bitmapset* except) {
  compute_inputs_if(*this, grouping,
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
  compute_inputs_if(*this, grouping, can_go_first);
  move_computations(first_new);
}

int Flow::start_retracting() {
  retracts_ = true;
  return id_ = new_column(plan, INT8OID);
}

void Flow::retract_by_value() {
  retracts_ = true;
  id_ = -1;
}

bool Flow::releases_rows_by(int column) const {
  return !retracts() && !has_lost_time && pending_ == nullptr && (closes < 0 || closes == column);
}

int Flow::add_table(const StateTable& table) {
  plan.tables.push_back(table);
  return plan.tables.size() - 1;
}

int Flow::add_node_table() {
  StateTable nodes{.columns = "id bigint NOT NULL, node bytea NOT NULL",
                   .options = "WITH (toast_tuple_target = 8160)"};
  nodes.indexes.push_back("(id)");
  return add_table(nodes);
}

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
