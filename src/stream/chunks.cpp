#include "stream/chunks.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pg/connection.h"
#include "pg/idle_snapshot.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "stream/client_reader.h"
#include "stream/followers.h"

extern "C" {
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

PGDLLEXPORT Datum weir_chunks(PG_FUNCTION_ARGS);
}

namespace weir::stream {
namespace {

constexpr double kLongestChunk = 1e9;  // seconds

// Whether the last that any call gave was the end of a chunk.
bool chunk_has_ended = false;

// One call of the function. Events are passed on as they come, and wait in the connection's buffer
// for their chunk to end. Between reads it holds no lock. Methods raise.
class Follower {
 public:
  // Throws.
  explicit Follower(Oid stream) : stream_(stream), hold_(stream) {}

  static Follower* start(Oid stream, Oid row_type, MemoryContext lifetime);
  void let_go_of(pg::IdleSnapshot snapshot) { snapshot_ = snapshot; }

  [[nodiscard]] bool has_chunking() const { return size_ > 0 || period_ > 0; }
  void set_chunking(NullableDatum size, NullableDatum seconds);

  // With `with_ends`, a null follows each chunk that has an event.
  NullableDatum next_event(bool with_ends);

 private:
  void lock_and_check();
  bool refill();  // returns whether it got any further
  bool end_chunk_if_due(bool with_ends);

  Oid stream_;
  Hold hold_;
  Cut unread_;
  int columns_ = 0;
  int dropped_columns_ = 0;
  pg::IdleSnapshot snapshot_;

  pg::OwnedContext memory_{"pg_weir SELECT STREAM"};
  pg::Array<Datum> events_;
  int taken_ = 0;

  int64 size_ = 0;
  int64 period_ = 0;
  int64 in_chunk_ = 0;
  bool owes_flush_ = false;
  TimestampTz chunk_ends_ = DT_NOEND;
};

// Among the first `columns`.
int count_dropped(Oid stream, int columns) {
  int dropped = 0;
  for (int number = 1; number <= columns; ++number) {
    HeapTuple live = SearchSysCacheAttNum(stream, static_cast<int16>(number));
    if (live == nullptr) ++dropped;
    if (live != nullptr) ReleaseSysCache(live);
  }
  return dropped;
}

void check_arguments(Oid stream, Oid row_type) {
  const char* name = get_rel_name(stream);
  if (name != nullptr && !catalog::is_stream(stream)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a stream", name),
            errhint("To follow a table or a continuous view, use weir.subscribe()."));
  }
  if (name != nullptr && row_type != get_rel_type_id(stream)) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("the type given to weir_internal.chunks() is not that of stream \"%s\"", name),
            errhint("If another type has the stream's name, add the stream's schema."));
  }
}

Follower* Follower::start(Oid stream, Oid row_type, MemoryContext lifetime) {
  check_may_follow("SELECT STREAM");
  check_arguments(stream, row_type);
  Follower* follower =
      pg::entry([&] { return pg::owned_by(lifetime, std::make_unique<Follower>(stream)); });
  pg::without_keeping_locks([&] {
    follower->lock_and_check();
    Relation relation = table_open(stream, NoLock);
    follower->columns_ = RelationGetNumberOfAttributes(relation);
    table_close(relation, NoLock);
    follower->dropped_columns_ = count_dropped(stream, follower->columns_);
    pg::entry([&] { follower->unread_ = cut_of(stream); });
  });
  follower->hold_.move_to(follower->unread_.next_event);
  return follower;
}

void Follower::set_chunking(NullableDatum size, NullableDatum seconds) {
  const double time = seconds.isnull ? 0 : DatumGetFloat8(seconds.value);
  if (size.isnull == seconds.isnull || !(size.isnull ? time > 0 : DatumGetInt64(size.value) > 0)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a chunk needs either a size or a time, which must be positive"));
  }
  if (size.isnull) {
    period_ = static_cast<int64>(std::ceil(std::min(time, kLongestChunk) * USECS_PER_SEC));
    chunk_ends_ = GetCurrentTimestamp() + period_;
  } else {
    size_ = DatumGetInt64(size.value);
  }
  // The start of a COPY, which tells the client that from now on it misses nothing.
  pg::flush_to_client();
}

void Follower::lock_and_check() {
  LockRelationOid(stream_, AccessShareLock);
  if (!catalog::is_stream(stream_)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("the stream of this SELECT STREAM has been dropped"));
  }
  // The query would read it as null.
  if (count_dropped(stream_, columns_) != dropped_columns_) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("a column of stream \"%s\" has been dropped", get_rel_name(stream_)),
            errhint("Run the SELECT STREAM again."));
  }
  check_may_read_all(stream_);
}

bool Follower::refill() {
  memory_.reset();
  events_ = {};
  taken_ = 0;
  MemoryContext outer = MemoryContextSwitchTo(memory_.get());
  const auto keep = [&](EventBatch& batch, engine::Row first, engine::Row end) {
    for (engine::Row row = first; row < end; ++row) {
      const Datum event = batch.row_value(row);
      pg::call([&] { events_.push_back(event); });
    }
    return false;
  };
  std::optional<int64> next;
  pg::without_keeping_locks([&] {
    lock_and_check();
    next = pg::entry([&] {
      return read_events(stream_, unread_.next_event, engine::kBatchRows, keep,
                         unread_.earlier_commits);
    });
    if (next) return;
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("SELECT STREAM has fallen too far behind stream \"%s\"", get_rel_name(stream_)),
            errdetail("Events that it had not read are no longer retained."),
            errhint("Read faster, or raise weir.max_client_lag."));
  });
  MemoryContextSwitchTo(outer);
  hold_.move_to(*next);
  return std::exchange(unread_.next_event, *next) < *next;
}

// The query has dealt with an event, or with an end, by the time that it asks for the next. Returns
// whether an end is to be given.
bool Follower::end_chunk_if_due(bool with_ends) {
  if (std::exchange(owes_flush_, false)) pg::flush_to_client();
  if (size_ > 0) {
    if (in_chunk_ < size_) return false;
  } else {
    const TimestampTz now = GetCurrentTimestamp();
    if (now < chunk_ends_) return false;
    chunk_ends_ += ((now - chunk_ends_) / period_ + 1) * period_;
  }
  owes_flush_ = std::exchange(in_chunk_, 0) > 0 && with_ends;
  if (!owes_flush_) pg::flush_to_client();
  return owes_flush_;
}

NullableDatum Follower::next_event(bool with_ends) {
  bool has_ended = end_chunk_if_due(with_ends);
  while (!has_ended && taken_ == events_.size()) {
    const uint64 seen = arrivals(stream_);
    const bool has_moved = refill();
    snapshot_.release();
    if (!has_moved) {
      pg::check_client_is_there();
      await_arrivals(stream_, seen, in_chunk_ > 0 ? chunk_ends_ : DT_NOEND);
      has_ended = end_chunk_if_due(with_ends);
    }
    snapshot_.retake();
  }
  if (has_ended) return {0, true};
  ++in_chunk_;
  return {events_[taken_++], false};
}

// What lies between a node and the top of its plan.
struct Above {
  bool wants_all = false;  // a node that reads all of its input first, with no limit below it
  bool only_passes_rows = true;
};

void start_call(SetExprState* call, QueryDesc* query, Above above) {
  if (above.wants_all) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("SELECT STREAM never ends, so it cannot be aggregated, sorted or made distinct"),
            errhint("Use a continuous view, or put it in a subquery with a LIMIT."));
  }
  const std::span arguments = pg::each<Node>(pg::as<FuncExpr>(call->expr)->args);
  const auto* stream = pg::as<Const>(arguments[0]);
  if (!IsA(stream, Const) || stream->constisnull) return;
  Follower* follower = Follower::start(DatumGetObjectId(stream->constvalue), exprType(arguments[1]),
                                       query->estate->es_query_cxt);
  if (above.only_passes_rows) follower->let_go_of(pg::IdleSnapshot(query));
  call->func.fn_extra = follower;
}

void start_calls(PlanState* node, QueryDesc* query, Above above) {
  if (node == nullptr) return;
  check_stack_depth();
  if (IsA(node, ProjectSetState)) {
    const auto* projection = pg::as<ProjectSetState>(node);
    for (Node* element : std::span(projection->elems, projection->nelems)) {
      auto* call = pg::as<SetExprState>(element);
      if (IsA(element, SetExprState) && call->func.fn_addr == weir_chunks)
        start_call(call, query, above);
    }
  } else if (IsA(node, SubqueryScanState)) {
    start_calls(pg::as<SubqueryScanState>(node)->subplan, query, above);
  } else if (IsA(node, LimitState)) {
    above.wants_all = above.wants_all && pg::as<Limit>(node->plan)->limitCount == nullptr;
  } else if (!IsA(node, ResultState)) {
    above.only_passes_rows = false;
    above.wants_all = above.wants_all || IsA(node, AggState) || IsA(node, SortState) ||
                      IsA(node, WindowAggState) || IsA(node, HashState);
  }
  start_calls(outerPlanState(node), query, above);
  start_calls(innerPlanState(node), query, above);
}

ExecutorStart_hook_type next_start_hook = nullptr;

void on_executor_start(QueryDesc* query, int flags) {
  (next_start_hook != nullptr ? next_start_hook : standard_ExecutorStart)(query, flags);
  // A plan lists there the functions that it calls, but for the server's own.
  const PlannedStmt* plan = query->plannedstmt;
  if (plan->invalItems == NIL || (flags & EXEC_FLAG_EXPLAIN_ONLY) != 0) return;
  start_calls(query->planstate, query, {.only_passes_rows = plan->subplans == NIL});
}

}  // namespace

void install_chunks_hook() {
  next_start_hook = std::exchange(ExecutorStart_hook, on_executor_start);
}

WEIR_SQL_FUNCTION(weir_chunks) {
  auto* result = pg::as<ReturnSetInfo>(fcinfo->resultinfo);
  // FROM asks for all rows at once, and would fill the disk with them.
  if (result == nullptr || !IsA(result, ReturnSetInfo) ||
      (result->allowedModes & SFRM_Materialize_Preferred) != 0 || PG_ARGISNULL(0)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("weir_internal.chunks() must be called in a select list, with a stream"),
            errhint("Use SELECT STREAM."));
  }
  FmgrInfo* function = fcinfo->flinfo;
  if (function->fn_extra == nullptr) {
    function->fn_extra =
        Follower::start(PG_GETARG_OID(0), get_fn_expr_argtype(function, 1), function->fn_mcxt);
  }
  auto* follower = static_cast<Follower*>(function->fn_extra);
  if (!follower->has_chunking()) follower->set_chunking(fcinfo->args[2], fcinfo->args[3]);
  result->isDone = ExprMultipleResult;
  const NullableDatum event = follower->next_event(PG_NARGS() > 4);
  fcinfo->isnull = chunk_has_ended = event.isnull;
  return event.value;
}

WEIR_SQL_FUNCTION(weir_chunk_has_ended) { PG_RETURN_BOOL(chunk_has_ended); }

}  // namespace weir::stream
