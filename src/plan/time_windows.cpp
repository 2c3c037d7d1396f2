#include "plan/time_windows.h"

#include <numeric>

#include "pg/memory.h"
#include "plan/closing.h"
#include "plan/memory.h"
#include "plan/panes.h"
#include "plan/sources.h"
#include "plan/time_stages.h"

extern "C" {
#include "catalog/pg_type_d.h"
}

namespace weir::plan {
namespace {

using Kind = WindowCall::Kind;
constexpr auto kOfClock = engine::Horizon::Of::kClock;

// A tilt's window goes whole. So a group that lies in one can just be removed with it.
// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): final, and never destroyed
class PendingTilt final : public PendingWindow {
 public:
  explicit PendingTilt(const FixedWindows& windows) : windows_(&windows) {}

  void settle(Flow& flow, Consumer /*consumer*/, Grouping* grouping) override {
    constexpr engine::Horizon kExpired{kOfClock, 1};
    if (flow.options.emit_final && grouping != nullptr && !flow.is_last(grouping)) {
      refuse("emit = 'final' for an aggregate of tilt() that feeds a transform or another operator",
             "Its levels drop their old windows. Use tumble() for each level, or read changes() of "
             "a continuous view.");
    }
    if (grouping == nullptr || !flow.is_last(grouping) || !lies_in_one_window(*grouping)) {
      flow.compute_inputs(grouping);
      return expire_rows(flow, grouping, "tilt", windows_->expires, kExpired);
    }
    if (flow.options.emit_final)
      grouping->deadlines.push_back({Deadline::Effect::kClose, windows_->closes, kClosed});
    grouping->deadlines.push_back({Deadline::Effect::kRemove, windows_->expires, kExpired});
    flow.has_final_groups = true;
  }

 private:
  [[nodiscard]] bool lies_in_one_window(const Grouping& grouping) const {
    const auto has = [&](int column) { return key_in_all_sets(grouping, column) != nullptr; };
    return (has(windows_->granularity) || windows_->grids.size() == 1)
               ? has(windows_->start) || has(windows_->end)
               : has(windows_->start) && has(windows_->end);
  }

  const FixedWindows* windows_;
};

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): final, and never destroyed
class PendingSliding final : public PendingWindow {
 public:
  PendingSliding(const WindowCall& call, const TimeCheck& check) : call_(&call), check_(&check) {}

  void settle(Flow& flow, Consumer /*consumer*/, Grouping* grouping) override {
    const engine::Horizon front = call_->slide == 0 ? engine::Horizon{kOfClock, 1}
                                                    : engine::Horizon{kOfClock, 0, call_->slide};
    const int key = call_->slide == 0 ? check_->time : check_->pane;
    flow.compute_inputs(grouping);
    if (call_->slide != 0 && grouping != nullptr && can_use_panes(*grouping)) {
      use_panes_for_sliding(flow, *grouping, key, front);
    } else {
      const int id = flow.start_retracting();
      flow.add({.what = pg::make(Delay{"the window", key, front, false, flow.add_queue(), id}),
                .reads = columns({key}),
                .fills = columns({id}),
                .holds = true});
    }
    expire_rows(flow, grouping, "sliding", key, {kOfClock, front.offset - call_->size, front.step});
  }

 private:
  const WindowCall* call_;
  const TimeCheck* check_;
};

void plan_closing(Flow& flow, FixedWindows& windows) {
  if (const Bound* bound = flow.bound_of(windows.time)) {
    windows.below = bound->windows;
    windows.by_end_below = bound->is_end;
    if (windows.below != nullptr) windows.closes = new_column(flow.plan, INT8OID);
  } else if (flow.has_grouped()) {
    refuse("emit = 'final' for a window over this time of an inner grouping",
           "Only the window_start and window_end that it groups by have a watermark; of a session, "
           "only window_end.");
  } else {
    flow.need_clock(windows.time, psprintf("emit = 'final' with %s()", windows.name));
  }
}

}  // namespace

void plan_fixed_windows(Flow& flow, const Window& window) {
  const WindowCall& call = window.call;
  FixedWindows& windows = *pg::make(FixedWindows{.name = call.name,
                                                 .grids = call.grids,
                                                 .levels = call.levels,
                                                 .is_tumbling = call.kind == Kind::kTumble,
                                                 .time = flow.value_of(call.time),
                                                 .start = window.columns[0],
                                                 .end = window.columns[1],
                                                 .closes = window.columns[1]});
  if (call.kind == Kind::kTilt) {
    flow.need_clock(windows.time, "tilt()");
    windows.granularity = window.columns[2];
    windows.expires = new_column(flow.plan, INT8OID);
  }
  const bool is_final = flow.options.emit_final;
  if (is_final) plan_closing(flow, windows);
  add_remembered(flow, {&windows, columns({windows.time}),
                        columns({windows.start, windows.end, windows.granularity, windows.closes,
                                 windows.expires})});
  if (is_final) {
    flow.drop_late(windows.closes, kClosed, "its window had closed");
    flow.closes = windows.closes;
  }
  if (call.kind == Kind::kTilt) return flow.defer(pg::make(PendingTilt(windows)), call.name);
  if (!is_final) return;
  flow.bounds.push_back({windows.start, windows.closes, &windows, false});
  flow.bounds.push_back({windows.end, windows.closes, &windows, true});
}

void plan_sliding_window(Flow& flow, const Window& window) {
  const WindowCall& call = window.call;
  if (flow.options.emit_final) {
    refuse("emit = 'final' with sliding()",
           "A sliding window never closes. Leave the option out, or use hop().");
  }
  auto* check = pg::make(TimeCheck{flow.value_of(call.time)});
  flow.need_clock(check->time, "sliding()");
  if (call.slide != 0) {
    check->pane = new_column(flow.plan, INT8OID);
    check->step = std::gcd(call.size, call.slide);
  }
  flow.add({check, columns({check->time}), columns({check->pane})});
  flow.defer(pg::make(PendingSliding(call, *check)), call.name);
}

void expire_rows(Flow& flow, const Grouping* grouping, const char* name, int key,
                 engine::Horizon horizon) {
  // A tree finds a pane's state by its ID.
  Bitmapset* spared = nullptr;
  for (int i = 0; grouping != nullptr && i < grouping->aggregates.size(); ++i) {
    const AggregateCall& call = grouping->aggregates[i];
    if (call.merges && !pg::can_retract(call.aggref))
      spared = bms_join(spared, columns_in(call.inputs));
  }
  const int given = flow.id_column();
  const int id = given >= 0 ? given : flow.start_retracting();
  flow.add({.what = pg::make(
                Expiry{name, key, horizon, id, flow.add_queue(), flow.feeds_result(), spared}),
            .reads = columns({key, given}),
            .fills = given >= 0 ? nullptr : columns({id}),
            .holds = true});
}

}  // namespace weir::plan
