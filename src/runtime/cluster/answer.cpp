// weir_internal._answer(), for the requests that have one row. All of it raises, and may throw.

#include <algorithm>

#include "catalog/progress.h"
#include "catalog/view.h"
#include "plan/merging.h"
#include "plan/ttl.h"
#include "runtime/cluster/description.h"
#include "runtime/cluster/request.h"
#include "runtime/functions/combiner.h"
#include "stream/clock.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// A time such that the view has counted every event that came before it. An idle view is not told
// the time, so its position alone would hold back the other nodes' windows for ever.
engine::Time time_reached(const catalog::Position& position) {
  const catalog::Segments segments =
      catalog::stream_segments(catalog::stream_options(position.stream));
  const catalog::Head head = catalog::read_head(position.stream);
  if (position.next.events < head.events) {
    const auto next = stream::read_entries(segments, position.next.events, 1, GetActiveSnapshot());
    return next.empty() ? position.time : position.time.latest(next[0].onset.fold.time);
  }
  // A standby cannot tell how far behind it is.
  if (RecoveryInProgress()) return position.time.latest(head.clock.time);

  // What this snapshot does not see arrives later than this.
  TimestampTz quiet_until = GetCurrentTransactionStartTimestamp();
  stream::each_unplaced(
      segments, catalog::read_tick(), PG_INT64_MAX, GetActiveSnapshot(),
      [&](const stream::Commit& commit) { quiet_until = std::min(quiet_until, commit.stamp); });
  const stream::Timekeeping keeping = stream::Timekeeping::of(position.stream);
  engine::StreamClock clock = head.clock;
  clock.change_rules(keeping.rules, {});
  return position.time.latest(clock.at(keeping.wall(quiet_until)));
}

// The greatest clock and the least watermark.
engine::Time time_reached(Oid view) {
  const pg::Array<catalog::Position> positions = catalog::read_positions(view);
  engine::Time time{engine::kDawn, positions.empty() ? engine::kDawn : engine::kNever};
  for (const catalog::Position& position : positions) {
    const engine::Time reached = time_reached(position);
    time = {std::max(time.clock, reached.clock), std::min(time.watermark, reached.watermark)};
  }
  return time;
}

Datum timestamp_near(int64 time) {
  if (IS_VALID_TIMESTAMP(time)) return TimestampGetDatum(time);
  return TimestampGetDatum(time < 0 ? engine::kDawn : engine::kNever);
}

pg::Array<Datum> horizons_of(Oid view) {
  const plan::Merging merging = plan::merging_of(view);
  const engine::Time time = time_reached(view);
  int64 open = time.watermark;
  if (merging.windows != nullptr && IS_VALID_TIMESTAMP(open)) {
    const pg::WindowGrid& grid = merging.windows->grids[0];
    const int64 first = grid.first_ending_after(open);
    open = merging.is_window_end ? grid.end(first) : grid.start(first);
  }
  pg::Array<Datum> values;
  values.push_back(timestamp_near(open));
  values.push_back(timestamp_near(plan::ttl_horizon(catalog::view_options(view)).at(time)));
  return values;
}

pg::Array<Datum> description_of(Oid view) {
  pg::Array<Datum> values;
  for (const char* field : describe_view(view)) values.push_back(CStringGetTextDatum(field));
  // Only running a user's aggregate shows whether its states can be merged.
  if (const plan::Grouping* grouping = plan::top_grouping(*plan::outline_of(view))) {
    for (int number = 0; number < grouping->aggregates.size(); ++number) {
      if (plan::merges_states(grouping->aggregates[number])) Combiner({view, number});
    }
  }
  return values;
}

}  // namespace

WEIR_SQL_FUNCTION(weir_answer) {
  const Request request =
      Request::parse(text_to_cstring(PG_GETARG_TEXT_PP(0)), text_to_cstring(PG_GETARG_TEXT_PP(1)));
  const Oid view = open_requested_view(request);
  const bool describes = request.kind == Request::Kind::kDescription;
  const pg::Array<Datum> values = describes ? description_of(view) : horizons_of(view);

  InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
  const auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  bool fits = request.kind != Request::Kind::kStates && result->setDesc->natts == values.size();
  for (int i = 0; fits && i < values.size(); ++i)
    fits = TupleDescAttr(result->setDesc, i)->atttypid == (describes ? TEXTOID : TIMESTAMPOID);
  if (!fits) refuse_columns(request);
  tuplestore_putvalues(result->setResult, result->setDesc, values.begin(),
                       static_cast<bool*>(palloc0(values.size())));
  PG_RETURN_VOID();
}

}  // namespace weir::runtime
