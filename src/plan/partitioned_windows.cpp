#include "plan/partitioned_windows.h"

#include <algorithm>
#include <utility>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/closing.h"
#include "plan/sources.h"

extern "C" {
#include "catalog/pg_type_d.h"
}

namespace weir::plan {
namespace {

using Tail = PartitionRows::Kind;

PartitionHead plan_head(Flow& flow, const WindowCall& call, int deadlines) {
  PartitionHead head{
      .partitioning = flow.add_partitioning(call.partition, deadlines, "partition_by"),
      .keys = {},
      .partition = new_column(flow.plan, INT8OID),
      .number = new_column(flow.plan, INT8OID)};
  for (Expr* key : pg::each<Expr>(call.partition)) head.keys.push_back(flow.value_of(key));
  return head;
}

Stage head_stage(Stage stage, const PartitionHead& head) {
  for (const int key : head.keys) stage.reads = bms_add_member(stage.reads, key);
  stage.fills = bms_join(stage.fills, columns({head.partition, head.number}));
  return stage;
}

void add_tail(Flow& flow, PartitionHead& head, PartitionRows tail) {
  head.has_tail = true;
  tail.head = &head;
  tail.queue = flow.add_queue();
  if (tail.kind == Tail::kLastRows || tail.kind == Tail::kOpenSessions)
    tail.id = flow.start_retracting();
  flow.has_lost_time = true;
  flow.add({.what = pg::make(tail),
            .reads = columns({head.partition, head.number}),
            .fills = columns({tail.id, tail.end}),
            .holds = true});
}

// Rows will wait for this window, and so may come after one below it has closed.
void forget_windows_below(Flow& flow) {
  flow.bounds = {};
  flow.closes = -1;
}

// The indexes of the grouping's keys that make up the partition and have one more column; or null,
// unless they are all there, in every set.
Bitmapset* keys_of_window(const Grouping& grouping, const WindowCall& call, int column) {
  const GroupKey* last = key_in_all_sets(grouping, column);
  if (last == nullptr) return nullptr;
  Bitmapset* found = bms_make_singleton(static_cast<int>(last - grouping.keys.begin()));
  for (Expr* wanted : pg::each<Expr>(call.partition)) {
    const GroupKey* key = std::ranges::find_if(
        grouping.keys, [&](const GroupKey& each) { return equal(each.expression, wanted); });
    if (key == grouping.keys.end() || !is_in_all_sets(grouping, *key) || !is_repeatable(wanted))
      return nullptr;
    found = bms_add_member(found, static_cast<int>(key - grouping.keys.begin()));
  }
  return found;
}

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): final, and never destroyed
class PendingCount final : public PendingWindow {
 public:
  explicit PendingCount(Counting& counting) : counting_(&counting) {}

  void settle(Flow& flow, Consumer /*consumer*/, Grouping* grouping) override {
    const WindowCall& call = *counting_->call;
    const bool is_batch = call.kind == WindowCall::Kind::kBatchRows;
    flow.has_final_groups = is_batch && grouping != nullptr &&
                            keys_of_window(*grouping, call, counting_->batch_number) != nullptr;
    // So that what is above never sees a part of a batch, and no row has to be taken back.
    if (flow.has_final_groups && !flow.is_last(grouping) && !flow.options.ttl)
      grouping->deadlines.push_back({Deadline::Effect::kClose, counting_->batch_number, kWhenTold});
    flow.compute_inputs(grouping);
    add_tail(flow, counting_->head, {is_batch ? Tail::kFullBatches : Tail::kLastRows, call.size});
  }

 private:
  Counting* counting_;
};

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): final, and never destroyed
class PendingSessions final : public PendingWindow {
 public:
  PendingSessions(Sessions& sessions, const WindowCall& call, int next_stage)
      : sessions_(&sessions), call_(&call), next_stage_(next_stage) {}

  [[nodiscard]] bool is_needed_for(const Bitmapset* columns) const override {
    return bms_is_member(sessions_->end, columns);
  }

  void settle(Flow& flow, Consumer consumer, Grouping* grouping) override {
    const bool is_final = flow.options.emit_final;
    const Bitmapset* keys =
        grouping == nullptr ? nullptr : keys_of_window(*grouping, *call_, sessions_->start);
    if (keys != nullptr && is_final) {
      grouping->deadlines.push_back({Deadline::Effect::kClose, sessions_->end, kClosed});
      flow.has_final_groups = true;
    }
    const bool is_whole = keys != nullptr && gets_whole_sessions(flow.plan, *grouping, keys);
    if (consumer != Consumer::kOther) flow.compute_inputs_before_waiting(grouping);
    if (is_whole) {
      flow.session_end = sessions_->end;
      return keep_latest_end(flow.plan, *grouping);
    }
    if (!is_final && !reads_end(flow, consumer, grouping)) return;
    if (consumer != Consumer::kOther) flow.compute_inputs(grouping, columns({sessions_->end}));
    add_tail(
        flow, sessions_->head,
        {.kind = is_final ? Tail::kClosedSessions : Tail::kOpenSessions, .end = sessions_->end});
  }

 private:
  [[nodiscard]] bool is_end(const GroupKey& key) const {
    return pg::referenced_column(key.expression) == sessions_->end;
  }

  [[nodiscard]] bool reads_end(const Flow& flow, Consumer consumer, Grouping* grouping) const {
    if (consumer == Consumer::kGrouping) return is_needed_for(read_by({grouping}));
    return consumer == Consumer::kOther || std::ranges::any_of(flow.consumed(), [&](Expr** each) {
             return is_needed_for(columns_in(*each));
           });
  }

  // Whether each group has all the rows of one session, and needs its end only as a key.
  [[nodiscard]] bool gets_whole_sessions(const Plan& plan, const Grouping& grouping,
                                         const Bitmapset* keys) const {
    Bitmapset* ends = columns({sessions_->end});
    for (int i = 0; i < grouping.keys.size(); ++i) {
      if (is_end(grouping.keys[i])) {
        ends = bms_add_member(ends, grouping.keys[i].column);
      } else if (!bms_is_member(i, keys)) {
        return false;
      }
    }
    const auto needs_end = [&](const AggregateCall& call) {
      return bms_overlap(columns_in(list_make3(call.filter, call.inputs, call.direct_arguments)),
                         ends);
    };
    const auto keeps_rows = [](const Stage& stage) { return stage.as<Compute>() != nullptr; };
    return grouping.sets.size() == 1 && bms_num_members(grouping.sets[0]) == grouping.keys.size() &&
           std::ranges::none_of(grouping.aggregates, needs_end) &&
           std::ranges::all_of(plan.stages.span().subspan(next_stage_), keeps_rows);
  }

  // The session's end is then the one that its latest row has, and no row need be stored.
  void keep_latest_end(const Plan& plan, Grouping& grouping) const {
    for (const GroupKey& key : std::exchange(grouping.keys, {})) {
      if (!is_end(key)) {
        grouping.keys.push_back(key);
        continue;
      }
      grouping.aggregates.push_back(
          {.inputs = list_make1(key.expression),
           .arguments = list_make1(pg::make_column_reference(0, plan.columns[sessions_->end])),
           .column = key.column});
    }
    grouping.sets[0] = bms_add_range(nullptr, 0, grouping.keys.size() - 1);
  }

  Sessions* sessions_;
  const WindowCall* call_;
  int next_stage_;
};

}  // namespace

void plan_sessions(Flow& flow, const Window& window) {
  const WindowCall& call = window.call;
  Sessions& sessions =
      *pg::make(Sessions{plan_head(flow, call, 1), call.size, flow.value_of(call.time),
                         window.columns[0], window.columns[1]});
  flow.put_in_order(sessions.time, "session()");
  flow.add(
      head_stage({&sessions, columns({sessions.time}), columns({sessions.start, sessions.end})},
                 sessions.head));
  if (flow.options.emit_final) {
    forget_windows_below(flow);
    flow.bounds.push_back({sessions.end, sessions.end, nullptr, true});
  }
  flow.defer(pg::make(PendingSessions(sessions, call, flow.plan.stages.size())), call.name);
}

void plan_count_window(Flow& flow, const Window& window) {
  using Kind = WindowCall::Kind;
  const WindowCall& call = window.call;
  const bool is_final = flow.options.emit_final;
  if (call.kind == Kind::kLastRows && is_final) {
    refuse("emit = 'final' with last_rows()",
           "Its rows leave as others come. Leave the option out, or use batch_rows().");
  }
  flow.need_events(psprintf("%s()", call.name));
  if (flow.has_lost_time) {
    refuse(psprintf("%s() over rows that wait for later events", call.name),
           "They come in no fixed order. Apply it to the stream itself.");
  }
  flow.plan.keeps_order |= flow.timeline.input < 0;
  Counting& counting = *pg::make(Counting{plan_head(flow, call, 0), &call});
  if (call.kind == Kind::kBatchRows) counting.batch_number = window.columns[0];
  flow.add(head_stage({&counting, nullptr, columns({counting.batch_number})}, counting.head));
  if (call.kind == Kind::kLastRows || (call.kind == Kind::kBatchRows && is_final)) {
    forget_windows_below(flow);
    flow.defer(pg::make(PendingCount(counting)), call.name);
  }
}

}  // namespace weir::plan
