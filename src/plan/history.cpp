#include "plan/history.h"

#include <algorithm>

#include "pg/expression_compiler.h"
#include "plan/branches.h"
#include "plan/columns.h"
#include "plan/inputs.h"
#include "plan/partitioned_windows.h"
#include "plan/preferring.h"
#include "plan/time_stages.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace weir::plan {
namespace {

using engine::kNever;

// For each column, the greatest time that a row of the gone events can have there; or kNever.
class Ceilings {
 public:
  Ceilings(const Plan& plan, const Input& input, int64 latest) {
    for (int i = 0; i < plan.columns.size(); ++i) times_.push_back(kNever);
    for (const ScanColumn& scanned : input.scan) {
      if (scanned.attribute == time_attribute(input)) times_[scanned.column] = latest;
    }
  }

  [[nodiscard]] bool is_past(int column, engine::Horizon horizon, engine::Time now) const {
    return times_[column] < horizon.at(now);
  }

  void pass(const Stage& stage) {
    if (const Compute* step = stage.as<Compute>()) times_[step->column] = of(step->value);
    if (const TimeCheck* check = stage.as<TimeCheck>(); check != nullptr && check->pane >= 0)
      times_[check->pane] = times_[check->time];
    if (const HopPane* hop = stage.as<HopPane>()) pass(*hop->windows, times_[hop->time]);
    if (const FixedWindows* windows = stage.as<FixedWindows>();
        windows != nullptr && windows->time >= 0 && windows->grids.size() == 1) {
      pass(*windows, times_[windows->time]);
    }
  }

 private:
  void pass(const FixedWindows& windows, int64 time) {
    if (!IS_VALID_TIMESTAMP(time)) return;
    const pg::WindowGrid& grid = windows.grids[0];
    times_[windows.start] = grid.start(grid.last_holding(time));
    times_[windows.end] = grid.end(grid.last_holding(time));
  }

  [[nodiscard]] int64 of(const Expr* value) const {
    if (pg::referenced_column(value) >= 0) return times_[pg::referenced_column(value)];
    if (!IsA(value, FuncExpr)) return kNever;
    const auto* call = reinterpret_cast<const FuncExpr*>(value);
    switch (call->funcid) {
      case F_DATE_TRUNC_TEXT_TIMESTAMP:
      case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
      case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
      case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
      case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
        return of(static_cast<Expr*>(lsecond(call->args)));
      default:
        return kNever;
    }
  }

  pg::Array<int64> times_;
};

// Whether what comes after a last_rows() of the whole stream is only of its last rows.
bool keeps_last(const Plan& plan, const Counting& counting, int64 events) {
  return counting.head.keys.empty() && std::ranges::any_of(plan.stages, [&](const Stage& stage) {
           const PartitionRows* tail = stage.as<PartitionRows>();
           return tail != nullptr && tail->head == &counting.head &&
                  tail->kind == PartitionRows::Kind::kLastRows && tail->size <= events;
         });
}

// The deadline of a max() or a min() is that of a group with events of all ages.
bool can_move(const Grouping& grouping, const Deadline& deadline) {
  const auto is_key = [&](const GroupKey& key) {
    return pg::referenced_column(key.expression) == deadline.column &&
           is_in_all_sets(grouping, key);
  };
  const auto reads_it = [&](const AggregateCall& call) {
    return bms_is_member(deadline.column, columns_in(call.inputs));
  };
  return std::ranges::none_of(grouping.keys, is_key) &&
         std::ranges::any_of(grouping.aggregates, reads_it);
}

}  // namespace

bool is_stateless(const Stage& stage) {
  if (const Panes* panes = stage.as<Panes>()) return panes->hop != nullptr;
  if (const Input* input = stage.as<Input>()) return input->kind != Input::Kind::kContents;
  return stage.as<Filter>() != nullptr || stage.as<Compute>() != nullptr ||
         stage.as<Lookup>() != nullptr || stage.as<TimeCheck>() != nullptr ||
         stage.as<Late>() != nullptr || stage.as<FixedWindows>() != nullptr ||
         stage.as<HopPane>() != nullptr || stage.as<Side>() != nullptr ||
         stage.as<Union>() != nullptr;
}

bool has_forgotten(const Plan& plan, const Input& input, Gone gone, engine::Time now) {
  // Each event of the other side met the window as it was then.
  const auto is_one_sided = [](const Stage& stage) {
    return stage.as<Join>() != nullptr && stage.as<Join>()->is_one_sided;
  };
  if (std::ranges::any_of(plan.stages, is_one_sided)) return false;

  Ceilings ceilings(plan, input, gone.latest);
  bool has_all_events = true;
  const Stage* head = std::ranges::find(plan.stages, &input, &Stage::as<Input>);
  for (const Stage& stage : std::span<const Stage>(head + 1, plan.stages.end())) {
    if (const Expiry* expiry = stage.as<Expiry>())
      return ceilings.is_past(expiry->key, expiry->horizon, now);
    if (const Preferring* best = stage.as<Preferring>())
      return best->leaves >= 0 && ceilings.is_past(best->leaves, best->horizon, now);
    if (const Counting* counting = stage.as<Counting>())
      return has_all_events && keeps_last(plan, *counting, gone.followers);
    const bool only_delays = stage.as<Delay>() != nullptr || stage.as<Panes>() != nullptr;
    if (stage.as<Side>() != nullptr || !(only_delays || is_stateless(stage))) return false;
    has_all_events = has_all_events && stage.as<Compute>() != nullptr;
    ceilings.pass(stage);
  }
  return plan.grouping != nullptr &&
         std::ranges::any_of(plan.grouping->deadlines, [&](const Deadline& deadline) {
           return deadline.effect == Deadline::Effect::kRemove &&
                  !can_move(*plan.grouping, deadline) &&
                  ceilings.is_past(deadline.column, deadline.horizon, now);
         });
}

}  // namespace weir::plan
