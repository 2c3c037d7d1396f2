#include "runtime/windows/over_functions.h"

#include <algorithm>

#include "runtime/groups/initial_value.h"

extern "C" {
#include "utils/fmgrprotos.h"
}

namespace weir::runtime {
namespace {

using engine::Word;
using Kind = plan::OverFunction::Kind;

class Replay final : public engine::FrameFunction {
 public:
  Replay(const Aggref* aggref, engine::FrameInputs inputs, pg::Workspace& workspace)
      : replay_(aggref, workspace), inputs_(std::move(inputs)) {}

  // A row that the aggregate refuses would spoil every frame that it is in.
  void move(engine::Frame /*from*/, const engine::PartitionFrame& to,
            engine::Arena& arena) override {
    inputs_.each_batch(to.rows, {to.rows.end() - 1, to.rows.end()}, arena,
                       [&](auto arguments, auto rows) { replay_.check(arguments, rows, arena); });
  }

  std::optional<Word> value(const engine::PartitionFrame& at, engine::Arena& arena) override {
    replay_.begin();
    inputs_.each_batch(at.rows, at.frame, arena,
                       [&](auto arguments, auto rows) { replay_.add(arguments, rows); });
    const NullableDatum result = replay_.finish({}, 0, arena);
    return result.isnull ? std::nullopt : std::optional(result.value);
  }

 private:
  pg::AggregateReplay replay_;
  engine::FrameInputs inputs_;
};

engine::FrameFunctionPtr make_aggregate(const plan::OverFunction& function,
                                        engine::FrameInputs inputs, pg::Workspace& workspace,
                                        std::pmr::memory_resource* memory) {
  const Aggref* aggref = function.aggref;
  if (is_replayed(function) || (function.start && counts_initial_value(aggref)))
    return std::make_unique<Replay>(aggref, std::move(inputs), workspace);
  const auto make = [aggref, &workspace, memory] {
    return pg::make_aggregate(aggref, workspace, memory);
  };
  if (!function.start) return engine::make_running(make(), std::move(inputs));
  if (pg::call([&] { return pg::can_retract(aggref); }))
    return engine::make_retracting(make(), std::move(inputs));
  return engine::make_two_stacks(make, std::move(inputs), memory);
}

int64 time_before(int64 time, const Interval& offset, bool has_zone) {
  if (offset.month == 0 && offset.day == 0) return engine::add_time(time, -offset.time);
  return pg::call([&] {
    return DatumGetInt64(
        DirectFunctionCall2(has_zone ? timestamptz_mi_interval : timestamp_mi_interval,
                            Int64GetDatum(time), PointerGetDatum(&offset)));
  });
}

}  // namespace

bool is_replayed(const plan::OverFunction& function) {
  return function.aggref != nullptr && pg::call([&] {
           return function.start ? !pg::can_merge(function.aggref)
                                 : pg::choose_aggregate_method(function.aggref) ==
                                       pg::AggregateMethod::kReplay;
         });
}

engine::FrameFunctionPtr make_function(const plan::OverFunction& function,
                                       std::span<const int> kept, Context& context,
                                       std::pmr::memory_resource* memory) {
  const auto place_of = [&](int column) { return std::ranges::find(kept, column) - kept.begin(); };
  engine::FrameInputs inputs;
  for (const int column : function.arguments) inputs.arguments.push_back(place_of(column));
  if (function.filter >= 0) inputs.filter = place_of(function.filter);

  switch (function.kind) {
    case Kind::kAggregate:
      return make_aggregate(function, std::move(inputs), context.workspace, memory);
    case Kind::kNthValue:
      if (function.start) return engine::make_nth_value(inputs.arguments[0], function.nth);
      return engine::make_running(
          pg::make_latest_value(context.plan->columns[function.arguments[0]], memory),
          std::move(inputs), {function.nth - 1, function.nth});
    case Kind::kLastValue:
      return engine::make_last_value(inputs.arguments[0]);
    case Kind::kRank:
    case Kind::kDenseRank:
      return engine::make_rank(inputs.arguments[0], function.kind == Kind::kDenseRank, memory);
    case Kind::kRowNumber:
      break;
  }
  return engine::make_row_number();
}

engine::Frame frame_by_rows(const plan::OverFunction& function, const engine::RowDeque& rows) {
  const int64 end = std::max<int64>(rows.end() - function.end.rows, 0);
  return {function.start ? std::clamp<int64>(rows.end() - 1 - function.start->rows, 0, end) : 0,
          end};
}

engine::Frame frame_by_time(const plan::OverFunction& function, const engine::RowDeque& rows,
                            TimeColumn time, engine::Frame frame) {
  const auto time_of = [&](int64 row) {
    return static_cast<int64>(rows.at(row, time.column).value_or(0));
  };
  const int64 now = time_of(rows.end() - 1);
  const int64 last = time_before(now, function.end.time, time.has_zone);
  while (frame.end < rows.end() && time_of(frame.end) <= last) ++frame.end;
  if (!function.start) return frame;
  const int64 first = time_before(now, function.start->time, time.has_zone);
  while (frame.start < frame.end && time_of(frame.start) < first) ++frame.start;
  return frame;
}

int64 reach_of(const plan::Over& over) {
  constexpr int kLongestMonth = 31;
  constexpr int kDaysForClockChanges = 2;
  __int128 reach = 0;
  for (const plan::OverFunction& function : over.functions) {
    const Interval offset = function.start.value_or(plan::FrameOffset{}).time;
    const __int128 days = __int128{std::max(offset.month, 0)} * kLongestMonth + offset.day +
                          (offset.month != 0 || offset.day != 0 ? kDaysForClockChanges : 0);
    reach = std::max(reach, days * USECS_PER_DAY + offset.time);
  }
  return static_cast<int64>(std::min<__int128>(reach, engine::kNever));
}

}  // namespace weir::runtime
