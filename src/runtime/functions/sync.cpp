// weir.sync(): waits until every running query has read all that was committed before the call, and
// has done what the wall clock had made due by then.
//
// That is the first pass. Each further pass takes new heads, but only for the queries that read
// what those of the pass before write. So it moves down the chains, and ends under any load.

#include <algorithm>

#include "catalog/progress.h"
#include "catalog/schema.h"
#include "catalog/transform.h"
#include "catalog/view.h"
#include "pg/idle_snapshot.h"
#include "pg/locks.h"
#include "pg/transaction.h"
#include "runtime/dead_letters.h"
#include "runtime/privileges.h"
#include "stream/backlog.h"
#include "stream/clock.h"
#include "stream/signals.h"
#include "stream/writer.h"

extern "C" {
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/proc.h"
#include "utils/acl.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

// All that follows raises.
namespace weir::runtime {
namespace {

// In a loop, which only a trigger or a function can make, the same queries come up again and again.
constexpr int kPassesInLoop = 100;

// One of a query's streams.
struct Awaited {
  Oid query;
  Oid stream;
  catalog::Offset head;
  engine::Time time;
  bool is_floor;  // the query stands for all the dormant ones
  bool done;
};

[[noreturn]] void cannot_sync(int code, const char* when, const char* hint) {
  ereport(ERROR, errcode(code), errmsg("weir.sync() cannot be called %s", when),
          errhint("%s", hint));
}

void check_may_sync() {
  if (RecoveryInProgress()) {
    cannot_sync(ERRCODE_READ_ONLY_SQL_TRANSACTION, "on a standby", "Call it on the primary.");
  }
  if (IsolationUsesXactSnapshot()) {
    cannot_sync(
        ERRCODE_INVALID_TRANSACTION_STATE, "above the isolation level READ COMMITTED",
        "This transaction could not see the results. Call it before the transaction begins.");
  }
  if (stream::has_pending_events()) {
    cannot_sync(ERRCODE_INVALID_TRANSACTION_STATE, "while this transaction has uncommitted events",
                "Queries see events only once they are committed. Commit first.");
  }
  if (stream::is_worker()) {
    cannot_sync(ERRCODE_FEATURE_NOT_SUPPORTED, "by a continuous query",
                "It would wait for itself.");
  }
}

// A lock that was kept through the next wait could hold up a command such as VACUUM FULL, and the
// worker behind that.
template <typename Body>
void look(Body body) {
  pg::without_keeping_locks([&] { pg::with_latest_snapshot(body); });
}

pg::Array<Awaited> awaited_queries(TimestampTz called_at, const List* streams) {
  pg::Array<Awaited> queries;
  for (int i = 0; i < list_length(streams); ++i) {
    const Oid stream = list_nth_oid(streams, i);
    const catalog::Head head = catalog::read_head(stream);
    engine::Time time;
    if (head.clock.active_at != engine::kDawn && catalog::is_stream(stream)) {
      time = head.clock.at(stream::Timekeeping::of(stream).wall(called_at));
    }
    for (const catalog::Position& position : catalog::awake_readers_of(stream))
      queries.push_back({position.query, stream, head.end(), time, false, false});
    if (const auto dormant = catalog::dormant_readers_of(stream))
      queries.push_back({dormant->query, stream, head.end(), time, true, false});
  }
  return queries;
}

// Of the queries that read these streams.
List* outputs_of_readers(const List* streams) {
  List* outputs = NIL;
  for (const Oid query : catalog::queries_with_outputs()) {
    if (std::ranges::none_of(catalog::read_positions(query),
                             [&](const catalog::Position& position) {
                               return list_member_oid(streams, position.stream);
                             })) {
      continue;
    }
    for (const Oid stream : catalog::read_outputs(query))
      outputs = list_append_unique_oid(outputs, stream);
  }
  return outputs;
}

bool is_same_wait(const Awaited& one, const Awaited& other) {
  return one.query == other.query && one.stream == other.stream && one.head == other.head;
}

[[noreturn]] void report_failure(Oid query, const catalog::Status& status) {
  if (!may_read(query)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("a continuous query that this role may not read has failed"),
            errdetail("What this role reads may depend on it. Other queries go on."),
            errhint("Its owner or a superuser can find it in weir.queries, and mend or pause it."));
  }
  const char* code = status.error_code;
  ereport(ERROR,
          errcode(strlen(code) == 5 ? MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4])
                                    : ERRCODE_INTERNAL_ERROR),
          errmsg("%s %s has failed: %s", catalog::noun_for(query), catalog::qualified_name(query),
                 shown_error(query, status)),
          errhint("It loses nothing, and goes on once the cause is mended. To do without it, pause "
                  "or drop it."));
}

// Whether the query has got there, is paused or is gone.
bool is_done(const Awaited& awaited) {
  const pg::Array<catalog::Position> positions = catalog::read_positions(awaited.query);
  const auto* position = std::ranges::find(positions, awaited.stream, &catalog::Position::stream);
  const catalog::Status status = catalog::read_status(awaited.query);
  if (position == positions.end() || status.paused) return true;
  if (status.error_code == nullptr && position->next.reaches(awaited.head) && status.seeded &&
      !position->alarm.rings_at(awaited.time) && !has_retries(awaited.query)) {
    return true;
  }
  // The worker does not even see what this transaction has created or resumed.
  if (catalog::is_continuous_view(awaited.query)) {
    stream::check_not_in_way({catalog::definition_of(awaited.query), catalog::kStepLock});
  }
  if (status.error_code != nullptr) report_failure(awaited.query, status);
  return false;
}

// The floor may have passed those that were woken meanwhile, and so they join the others.
bool is_floor_done(Awaited floor, pg::Array<Awaited>& queries) {
  const std::optional<catalog::Position> dormant = catalog::dormant_readers_of(floor.stream);
  if (dormant && !dormant->next.reaches(floor.head)) return false;
  for (const catalog::Position& position : catalog::awake_readers_of(floor.stream)) {
    if (!position.next.reaches(floor.head) || position.alarm.rings_at(floor.time))
      queries.push_back({position.query, floor.stream, floor.head, floor.time, false, false});
  }
  return true;
}

[[noreturn]] void time_out(const pg::Array<Awaited>& queries) {
  const Awaited* behind = std::ranges::find(queries, false, &Awaited::done);
  ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED), errmsg("weir.sync() has reached its timeout"),
          behind == queries.end() || behind->is_floor || !may_read(behind->query)
              ? 0
              : errdetail("%s is still behind.", catalog::qualified_name(behind->query)),
          errhint("weir.queries and weir.workers show what is going on."));
}

// The caller's snapshot would keep every version of a group that the steps write meanwhile, and
// from the third on they do not fit on their page. Returns false at the deadline.
bool await_round(pg::IdleSnapshot& snapshot, std::optional<TimestampTz> deadline, bool pause) {
  snapshot.release();
  if (pause) stream::pause_briefly();
  const bool has_ended = stream::wait_for_round(deadline, true);
  snapshot.retake();
  return has_ended;
}

void wait_for(pg::Array<Awaited>& queries, pg::IdleSnapshot& snapshot,
              std::optional<TimestampTz> deadline) {
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "weir.sync", ALLOCSET_DEFAULT_SIZES);
  for (int round = 0;; ++round) {
    MemoryContext outer = MemoryContextSwitchTo(scratch);
    look([&] {
      for (int i = 0; i < queries.size(); ++i) {
        if (queries[i].done) continue;
        const bool done =
            queries[i].is_floor ? is_floor_done(queries[i], queries) : is_done(queries[i]);
        queries[i].done = done;
      }
    });
    MemoryContextSwitchTo(outer);
    MemoryContextReset(scratch);
    if (std::ranges::all_of(queries, &Awaited::done)) return MemoryContextDelete(scratch);
    stream::check_no_query_awaits_my_locks();
    if (!await_round(snapshot, deadline, round > 1) ||
        (deadline && GetCurrentTimestamp() > *deadline && round > 1)) {
      time_out(queries);
    }
  }
}

}  // namespace

WEIR_SQL_FUNCTION(weir_sync) {
  check_may_sync();
  const TimestampTz called_at = GetCurrentTimestamp();
  std::optional<TimestampTz> deadline;
  if (!PG_ARGISNULL(0)) {
    deadline = DatumGetTimestampTz(DirectFunctionCall2(
        timestamptz_pl_interval, TimestampTzGetDatum(called_at), PG_GETARG_DATUM(0)));
  }
  const List* streams = catalog::all_streams();
  if (streams == NIL) PG_RETURN_VOID();

  auto snapshot = pg::IdleSnapshot::of_lone_call(fcinfo);
  pg::Array<Awaited> queries;
  for (int passes_in_loop = 0; passes_in_loop < kPassesInLoop;) {
    // After one round, all that was committed has its place, and a failed query has had a try.
    if (!await_round(snapshot, deadline, false)) time_out(queries);
    const pg::Array<Awaited> before = queries;
    look([&] { queries = awaited_queries(called_at, streams); });
    if (std::ranges::all_of(queries, [&](const Awaited& awaited) {
          return std::ranges::any_of(
              before, [&](const Awaited& done) { return is_same_wait(awaited, done); });
        })) {
      break;
    }
    wait_for(queries, snapshot, deadline);
    const List* outputs = NIL;
    look([&] { outputs = outputs_of_readers(streams); });
    if (outputs == NIL) break;
    if (list_length(outputs) >= list_length(streams)) ++passes_in_loop;
    streams = outputs;
  }
  PG_RETURN_VOID();
}

}  // namespace weir::runtime
