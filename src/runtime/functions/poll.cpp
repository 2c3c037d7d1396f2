// weir.poll(). A subscription's position is an ordinary row, so it moves with the caller's
// transaction. It is read at its latest under a lock, at any isolation level: like a queue, and
// unlike a table, a poll can return what was committed after the transaction's snapshot.

#include <array>
#include <utility>

#include "catalog/change_log.h"
#include "catalog/frame.h"
#include "catalog/subscription.h"
#include "pg/nodes.h"
#include "pg/rows.h"
#include "runtime/functions/event_json.h"
#include "stream/client_reader.h"
#include "stream/followers.h"

extern "C" {
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
}

// All that follows raises.
namespace weir::runtime {
namespace {

// A client that finds nothing again and again should not write each time.
constexpr int64 kIdlePollGrain = 10 * USECS_PER_SEC;

TimestampTz check_arguments(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("the arguments of weir.poll() must not be null"));
  }
  const TimestampTz now = GetCurrentTimestamp();
  const TimestampTz deadline = DatumGetTimestampTz(
      DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(now), PG_GETARG_DATUM(2)));
  if (PG_GETARG_INT32(1) < 0 || deadline < now) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s must not be negative", deadline < now ? "wait" : "max_rows"));
  }
  return deadline;
}

void check_may_poll(const catalog::Subscription& subscription) {
  stream::check_may_read_all(subscription.relation);
  if (subscription.relation == subscription.stream ||
      catalog::through_opened_view(subscription.relation) ==
          catalog::source_of_log(subscription.stream)) {
    return;
  }
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("subscription \"%s\" is lost", subscription.name),
          errdetail("Its view has been changed since it was opened from a frame."),
          errhint("Drop the view, and open the frame again."));
}

// Adds the subscription's next rows to the result, and returns how many.
int64 fetch(const catalog::Subscription& subscription, int64 limit, const ReturnSetInfo* result) {
  const EventJson json(subscription.relation, subscription.stream);
  int64 position = subscription.next_event;
  const auto add = [&](stream::EventBatch& batch, engine::Row row, engine::Row end) {
    const pg::OwnedContext scratch("pg_weir poll");
    pg::call_in(scratch.get(), [&] {
      for (const Datum object : json.objects(batch, row, end)) {
        std::array values{Int64GetDatum(++position), Int32GetDatum(json.diff(batch, row++)),
                          object};
        std::array nulls{false, false, false};
        tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls.data());
      }
    });
    return true;
  };
  if (!pg::entry([&] { return stream::read_events(subscription.stream, position, limit, add); })) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("subscription \"%s\" is lost", subscription.name),
            errdetail("It fell more than weir.max_client_lag behind, and rows that it had not "
                      "read were removed."),
            errhint("Call weir.unsubscribe() and weir.subscribe() to go on from now, and read the "
                    "relation itself to make up for the gap."));
  }
  return position - subscription.next_event;
}

}  // namespace

WEIR_SQL_FUNCTION(weir_poll) {
  stream::check_may_follow("weir.poll()");
  PreventCommandIfReadOnly("weir.poll()");
  const TimestampTz deadline = check_arguments(fcinfo);
  const char* name = text_to_cstring(PG_GETARG_TEXT_PP(0));
  const int32 limit = PG_GETARG_INT32(1);
  InitMaterializedSRF(fcinfo, 0);

  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "weir.poll", ALLOCSET_DEFAULT_SIZES);
  MemoryContext outer = MemoryContextSwitchTo(scratch);
  for (bool is_first = true, is_last = false; !is_last; MemoryContextReset(scratch)) {
    catalog::Subscription subscription = catalog::lock_subscription(name);
    check_may_poll(subscription);
    if (std::exchange(is_first, false))
      stream::settle_up_to(subscription.stream, subscription.next_event + limit);
    const uint64 seen = stream::arrivals(subscription.stream);
    const int64 rows = fetch(subscription, limit, pg::as<ReturnSetInfo>(fcinfo->resultinfo));
    const TimestampTz now = GetCurrentTimestamp();
    is_last = rows > 0 || limit == 0 || now >= deadline;
    if (rows > 0 || (is_last && now - subscription.polled_at.value_or(0) >= kIdlePollGrain)) {
      subscription.next_event += rows;
      subscription.polled_at = now;
      catalog::write_subscription(subscription);
    } else {
      catalog::unlock_subscription(subscription);
      if (!is_last) stream::await_arrivals(subscription.stream, seen, deadline);
    }
  }
  MemoryContextSwitchTo(outer);
  MemoryContextDelete(scratch);
  PG_RETURN_VOID();
}

}  // namespace weir::runtime
