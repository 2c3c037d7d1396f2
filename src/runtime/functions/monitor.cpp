// The functions behind weir.streams, weir.queries, weir.subscriptions and weir.workers. They take
// no lock that an open command could make them wait for. All of it raises.

#include <algorithm>

#include "catalog/change_log.h"
#include "catalog/frame.h"
#include "catalog/schema.h"
#include "catalog/stream_connection.h"
#include "catalog/subscription.h"
#include "catalog/transform.h"
#include "catalog/view.h"
#include "pg/compat.h"
#include "pg/transaction.h"
#include "runtime/privileges.h"
#include "stream/clients.h"
#include "stream/clock.h"
#include "stream/posts.h"
#include "stream/signals.h"

extern "C" {
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "foreign/foreign.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

void add_row(FunctionCallInfo call, std::initializer_list<NullableDatum> values) {
  const auto* result = reinterpret_cast<ReturnSetInfo*>(call->resultinfo);
  tuplestore_puttuple(result->setResult, pg::form_row(result->setDesc, values));
}

struct LogSummary {
  Oid stream;
  catalog::Segments segments;
  catalog::Head placed;
  catalog::Head committed;
};

// Nothing if the stream has just been dropped. Renews the snapshot: an older one may see as
// unplaced, or unread, what has since been truncated.
std::optional<LogSummary> summarize(Oid stream) {
  const auto exists = [&] { return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(stream)); };
  if (!exists()) return std::nullopt;
  const catalog::Segments segments = catalog::stream_segments(catalog::stream_options(stream));
  for (const catalog::Segment segment : segments) LockRelationOid(segment.table, AccessShareLock);
  if (!exists()) return std::nullopt;
  pg::renew_snapshot();
  return LogSummary{stream, segments, catalog::read_head(stream),
                    stream::committed_head(stream, segments)};
}

NullableDatum storage_bytes(Oid view) {
  int64 bytes = 0;
  const List* storage = catalog::storage_of(view);
  for (int i = 0; i < list_length(storage); ++i) {
    const Oid table = list_nth_oid(storage, i);
    if (!ConditionalLockRelationOid(table, AccessShareLock)) return pg::kNull;
    if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table))) {
      bytes += DatumGetInt64(DirectFunctionCall1(pg_total_relation_size, ObjectIdGetDatum(table)));
    }
    UnlockRelationOid(table, AccessShareLock);
  }
  return pg::datum(bytes);
}

// The clock is a value of the event time's column.
bool may_read_time(Oid stream) {
  const char* column = catalog::latest_stream_options(stream).event_time;
  return column == nullptr || pg_class_aclcheck(stream, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
         pg_attribute_aclcheck(stream, get_attnum(stream, column), GetUserId(), ACL_SELECT) ==
             ACLCHECK_OK;
}

NullableDatum shown_time(Oid stream, int64 time) {
  if (time == engine::kDawn) return pg::kNull;
  return pg::datum(stream::Timekeeping::of(stream).to_timestamptz(time));
}

struct ConnectorState {
  NullableDatum name = pg::kNull;
  NullableDatum direction = pg::kNull;
  NullableDatum state = pg::kNull;
  NullableDatum position = pg::kNull;
  NullableDatum lag = pg::kNull;
  NullableDatum error = pg::kNull;
};

ConnectorState connector_state(Oid stream, int64 head) {
  const char* name = catalog::connector_in(GetForeignTable(stream)->options);
  if (name == nullptr) return {};
  catalog::Connection row = catalog::read_connection(stream);
  const bool is_out = catalog::first_unsent(stream).has_value();
  if (is_out) {
    row.position = psprintf("{\"sent\": " INT64_FORMAT "}", row.next_event);
    row.lag = head - row.next_event;
  }
  LWLockAcquire(stream::signals().lock, LW_SHARED);
  if (stream::post_of(stream) == nullptr || row.state == nullptr) row.state = "waiting";
  LWLockRelease(stream::signals().lock);
  // A position can be a value of the stream's, such as a function's cursor.
  const bool may_read_all = pg_class_aclcheck(stream, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
  return {pg::text_datum(name),
          pg::text_datum(is_out ? "out" : "in"),
          pg::text_datum(catalog::is_connected(stream) ? row.state : "paused"),
          row.position == nullptr || !may_read_all
              ? pg::kNull
              : pg::datum(DirectFunctionCall1(jsonb_in, CStringGetDatum(row.position))),
          row.lag ? pg::datum(*row.lag) : pg::kNull,
          pg::text_datum(shown_error(
              stream, {.error_code = row.error_code, .error_message = row.error_message}))};
}

// How long the oldest unread event has been waiting.
int64 lag(const LogSummary& log, int64 next_event) {
  if (next_event >= log.placed.events) return 0;
  const stream::Entry entry =
      stream::read_entries(log.segments, next_event, 1, GetActiveSnapshot())[0];
  return std::max<int64>(0, GetCurrentTimestamp() - entry.onset.arrival);
}

NullableDatum interval_datum(int64 microseconds) {
  return pg::datum(
      DirectFunctionCall2(timestamp_mi, TimestampTzGetDatum(microseconds), TimestampTzGetDatum(0)));
}

struct Progress {
  int64 events_in = 0;
  int64 events_shed = 0;
  int64 lag_events = 0;
  std::optional<int64> lag;
};

// Over all of its streams. `log` is the last that was looked at.
Progress progress_of(Oid view, std::optional<LogSummary>& log) {
  Progress progress;
  for (const catalog::Position& earlier : catalog::read_positions(view)) {
    if (!log || log->stream != earlier.stream) log = summarize(earlier.stream);
    for (const catalog::Position& position : catalog::read_positions(view)) {
      if (!log || position.stream != log->stream) continue;
      progress.events_in += position.events_in;
      progress.events_shed += position.events_shed;
      progress.lag_events += log->committed.events - position.next.events;
      progress.lag = std::max(progress.lag.value_or(0), lag(*log, position.next.events));
    }
  }
  return progress;
}

// A schema-only dump has only the server's spelling of it.
const char* definition_text(Oid view, const catalog::Status& status) {
  if (status.definition != nullptr) return status.definition;
  if (catalog::is_transform(view)) return catalog::transform_sql(view);
  const Datum select =
      DirectFunctionCall1(pg_get_viewdef, ObjectIdGetDatum(catalog::definition_of(view)));
  return psprintf("CREATE CONTINUOUS VIEW %s AS\n%s", catalog::qualified_name(view),
                  TextDatumGetCString(select));
}

// A frame's shared view is shown as each view that was opened on it, and as itself to its owner.
List* names_shown_for(Oid view) {
  if (!catalog::is_shared_view(view)) return may_read(view) ? list_make1_oid(view) : NIL;
  const bool sees_itself = has_privs_of_role(GetUserId(), catalog::owner_of(view)) ||
                           has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_DATA);
  List* names = sees_itself ? list_make1_oid(view) : NIL;
  const List* opened = catalog::opened_views_of(view);
  for (int i = 0; i < list_length(opened); ++i) {
    const Oid each = list_nth_oid(opened, i);
    if (may_read(each) && catalog::may_read_through(each, view)) names = lappend_oid(names, each);
  }
  return names;
}

const char* kind_of(Oid name) {
  if (catalog::is_shared_view(name)) return "frame";
  return catalog::is_transform(name) ? "transform" : "view";
}

// A change log stands for the table or the view that it follows.
NullableDatum sources_of(Oid view) {
  pg::Array<Datum> sources;
  for (const catalog::Position& position : catalog::read_positions(view)) {
    Oid source = catalog::source_of_log(position.stream);
    if (!OidIsValid(source)) source = position.stream;
    if (catalog::is_internal(source)) source = catalog::user_of_storage(source);
    const Datum shown = ObjectIdGetDatum(source);
    if (OidIsValid(source) && std::find(sources.begin(), sources.end(), shown) == sources.end())
      sources.push_back(shown);
  }
  return pg::datum(PointerGetDatum(construct_array(sources.begin(), sources.size(), REGCLASSOID,
                                                   sizeof(Oid), true, TYPALIGN_INT)));
}

NullableDatum shown_target(Oid view) {
  const Oid target = catalog::is_transform(view) ? catalog::tied_target(view) : InvalidOid;
  return OidIsValid(target) ? pg::datum(ObjectIdGetDatum(target)) : pg::kNull;
}

void add_query(FunctionCallInfo call, Oid view, std::optional<LogSummary>& log) {
  const List* names = names_shown_for(view);
  if (names == NIL) return;
  const Progress progress = progress_of(view, log);
  if (!catalog::is_continuous_view(view)) return;
  const catalog::Status status = catalog::read_status(view);
  const char* running = status.error_code == nullptr ? "running" : "failed";
  const NullableDatum bytes = storage_bytes(view);
  for (int i = 0; i < list_length(names); ++i) {
    const Oid name = list_nth_oid(names, i);
    add_row(call,
            {pg::datum(ObjectIdGetDatum(name)), pg::text_datum(status.paused ? "paused" : running),
             pg::datum(progress.events_in), pg::datum(progress.lag_events),
             progress.lag ? interval_datum(*progress.lag) : pg::kNull, bytes,
             pg::text_datum(shown_error(view, status)),
             pg::text_datum(definition_text(view, status)), pg::text_datum(kind_of(name)),
             sources_of(view), shown_target(view), pg::datum(progress.events_shed)});
  }
}

void add_subscription(FunctionCallInfo call, const catalog::Subscription& earlier) {
  const std::optional<LogSummary> log = summarize(earlier.stream);
  const auto subscription = catalog::find_subscription(earlier.name);
  if (!log || !subscription || subscription->stream != log->stream) return;
  const int64 next = subscription->next_event;
  const catalog::Tail tail = catalog::read_tail(log->stream);
  const bool is_lost = next < tail.events;
  int64 bytes = log->committed.bytes - log->placed.bytes;
  if (!is_lost && next < log->placed.events)
    bytes = log->committed.bytes - stream::tail_before(next, log->segments, tail).bytes;
  const char* held = stream::is_past_client_bound(bytes) ? "overdue" : "active";
  add_row(call,
          {pg::text_datum(subscription->name), pg::datum(ObjectIdGetDatum(subscription->relation)),
           pg::datum(ObjectIdGetDatum(subscription->owner)),
           pg::text_datum(is_lost ? "lost" : held), pg::datum(next),
           pg::datum(log->committed.events - next), is_lost ? pg::kNull : pg::datum(bytes),
           subscription->polled_at ? pg::datum(*subscription->polled_at) : pg::kNull});
}

void add_worker(FunctionCallInfo call, const PGPROC* worker, Oid database, Oid query) {
  const char* name = worker == nullptr ? nullptr : get_database_name(database);
  if (name == nullptr) return;
  // Another database's OIDs mean nothing here.
  const bool shown = database == MyDatabaseId && OidIsValid(query) && may_read(query);
  add_row(call, {pg::datum(Int32GetDatum(worker->pid)),
                 pg::datum(DirectFunctionCall1(namein, CStringGetDatum(name))),
                 shown ? pg::datum(ObjectIdGetDatum(query)) : pg::kNull});
}

}  // namespace

WEIR_SQL_FUNCTION(weir_streams) {
  InitMaterializedSRF(fcinfo, 0);
  pg::push_latest_snapshot();
  const List* streams = catalog::all_streams();
  for (int i = 0; i < list_length(streams); ++i) {
    const Oid stream = list_nth_oid(streams, i);
    if (catalog::is_internal(stream)) continue;  // a change log
    const std::optional<LogSummary> log = may_read(stream) ? summarize(stream) : std::nullopt;
    if (!log) continue;
    const catalog::Tail tail = catalog::read_tail(stream);
    const engine::Time time =
        may_read_time(stream) ? stream::committed_time(stream, log->segments) : engine::Time{};
    const ConnectorState connector = connector_state(stream, log->committed.events);
    add_row(
        fcinfo,
        {pg::datum(ObjectIdGetDatum(stream)), pg::datum(log->committed.events - tail.events),
         pg::datum(log->committed.bytes - tail.bytes), shown_time(stream, time.clock),
         shown_time(stream, time.watermark), connector.name, connector.direction, connector.state,
         connector.position, connector.lag, connector.error, pg::datum(log->committed.events)});
  }
  PopActiveSnapshot();
  PG_RETURN_VOID();
}

WEIR_SQL_FUNCTION(weir_queries) {
  InitMaterializedSRF(fcinfo, 0);
  const List* views = catalog::all_continuous_views();
  pg::push_latest_snapshot();
  std::optional<LogSummary> log;
  for (int i = 0; i < list_length(views); ++i) add_query(fcinfo, list_nth_oid(views, i), log);
  PopActiveSnapshot();
  PG_RETURN_VOID();
}

WEIR_SQL_FUNCTION(weir_subscriptions) {
  InitMaterializedSRF(fcinfo, 0);
  const bool sees_all = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
  pg::push_latest_snapshot();
  for (const catalog::Subscription& each : catalog::all_subscriptions()) {
    if (sees_all || has_privs_of_role(GetUserId(), each.owner)) add_subscription(fcinfo, each);
  }
  PopActiveSnapshot();
  PG_RETURN_VOID();
}

WEIR_SQL_FUNCTION(weir_workers) {
  InitMaterializedSRF(fcinfo, 0);
  for (const stream::Database& database : stream::signals().databases)
    add_worker(fcinfo, database.worker, database.id, database.current_query);
  for (const stream::Seat& seat : stream::signals().seats)
    add_worker(fcinfo, seat.process, seat.database, seat.current_query);
  for (const stream::Post& post : stream::posts())
    add_worker(fcinfo, post.process, post.database, InvalidOid);
  PG_RETURN_VOID();
}

}  // namespace weir::runtime
