#include "stream/scan.h"

#include <algorithm>

#include "pg/compat.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "stream/log_reader.h"

extern "C" {
#include "access/sysattr.h"
#include "executor/executor.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "storage/lmgr.h"
}

namespace weir::stream {
namespace {

// Reads the retained events as of a statement's snapshot, and then the transaction's own.
class Scan {
 public:
  Scan(Oid stream, const List* wanted, Snapshot snapshot) : batch_(stream) {
    for (int i = 0; i < list_length(wanted); ++i) {
      wanted_.push_back({static_cast<AttrNumber>(list_nth_int(wanted, i)), {}});
    }
    catalog::Segments segments;
    catalog::Tick tick;
    int64 begin = 0;
    int64 end = 0;
    pg::call([&] {
      segments = catalog::stream_segments(catalog::stream_options(stream));
      for (const catalog::Segment segment : segments)
        LockRelationOid(segment.table, AccessShareLock);
      PushActiveSnapshot(snapshot);
      tick = catalog::read_tick();
      begin = catalog::read_tail(stream).events;
      end = catalog::read_head(stream).events;
      PopActiveSnapshot();
      // A truncated segment is empty under an older snapshot too.
      begin = std::max(
          begin, pg::with_latest_snapshot([&] { return catalog::read_tail(stream).reclaimed; }));
    });
    reader_.emplace(segments, begin, end, snapshot);
    reader_->add_unplaced(tick);
    if (const PendingEvents* pending = pending_events(stream)) reader_->add_pending(*pending);
  }

  void rewind() {
    reader_->rewind();
    batch_.clear();
    next_ = 0;
  }

  bool next(TupleTableSlot* slot) {
    if (next_ == batch_.rows()) {
      next_ = 0;
      if (!reader_->next(batch_)) return false;
      for (Wanted& each : wanted_) each.column = batch_.column(each.number);
    }
    std::fill_n(slot->tts_isnull, slot->tts_tupleDescriptor->natts, true);
    for (const Wanted& each : wanted_) {
      slot->tts_values[each.number - 1] = each.column.values[next_];
      slot->tts_isnull[each.number - 1] = each.column.is_null(next_);
    }
    ++next_;
    return true;
  }

 private:
  struct Wanted {
    AttrNumber number;
    engine::Column column;
  };

  EventBatch batch_;
  std::optional<LogReader> reader_;
  std::vector<Wanted> wanted_;
  engine::Row next_ = 0;
};

void estimate_size(PlannerInfo* root, RelOptInfo* rel, Oid stream) {
  const int64 retained = pg::with_latest_snapshot(
      [&] { return catalog::read_head(stream).events - catalog::read_tail(stream).events; });
  rel->tuples = std::max(static_cast<double>(retained), 1000.0);
  rel->rows = clamp_row_est(
      rel->tuples * clauselist_selectivity(root, rel->baserestrictinfo, 0, JOIN_INNER, nullptr));
}

void add_paths(PlannerInfo* root, RelOptInfo* rel, Oid /*stream*/) {
  const Cost per_row = cpu_tuple_cost + rel->baserestrictcost.per_tuple;
  add_path(rel, pg::foreign_scan_path(root, rel, rel->tuples * per_row));
}

// `used` is as pull_varattnos() leaves it.
List* columns_among(Oid stream, const Bitmapset* used) {
  const auto is_used = [&](int number) {
    return bms_is_member(number - FirstLowInvalidHeapAttributeNumber, used);
  };
  List* wanted = NIL;
  Relation relation = table_open(stream, NoLock);
  for (int number = 1; number <= RelationGetNumberOfAttributes(relation); ++number) {
    if (TupleDescAttr(RelationGetDescr(relation), number - 1)->attisdropped) continue;
    if (is_used(number) || is_used(InvalidAttrNumber)) wanted = lappend_int(wanted, number);
  }
  table_close(relation, NoLock);
  return wanted;
}

// The plan's private list holds the attribute numbers that have to be decoded.
ForeignScan* make_plan(PlannerInfo* /*root*/, RelOptInfo* rel, Oid stream, ForeignPath* /*path*/,
                       List* targets, List* restrictions, Plan* outer) {
  List* conditions = extract_actual_clauses(restrictions, false);
  Bitmapset* used = nullptr;
  pull_varattnos(pg::as(rel->reltarget->exprs), rel->relid, &used);
  pull_varattnos(pg::as(targets), rel->relid, &used);
  pull_varattnos(pg::as(conditions), rel->relid, &used);
  return make_foreignscan(targets, conditions, rel->relid, NIL, columns_among(stream, used), NIL,
                          NIL, outer);
}

Scan& scan_of(ForeignScanState* state) { return *static_cast<Scan*>(state->fdw_state); }

void begin_scan(ForeignScanState* state, int flags) {
  if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0) return;
  const EState* executor = state->ss.ps.state;
  state->fdw_state = pg::entry([&] {
    return pg::owned_by(executor->es_query_cxt,
                        std::make_unique<Scan>(RelationGetRelid(state->ss.ss_currentRelation),
                                               pg::as<ForeignScan>(state->ss.ps.plan)->fdw_private,
                                               executor->es_snapshot));
  });
}

TupleTableSlot* next_row(ForeignScanState* state) {
  TupleTableSlot* slot = ExecClearTuple(state->ss.ss_ScanTupleSlot);
  return pg::entry([&] { return scan_of(state).next(slot); }) ? ExecStoreVirtualTuple(slot) : slot;
}

}  // namespace

bool all_events_pass(Oid stream, Expr* condition) {
  Relation relation = table_open(stream, AccessShareLock);
  EState* executor = CreateExecutorState();
  MemoryContext outer = MemoryContextSwitchTo(executor->es_query_cxt);
  ExprState* check = ExecPrepareCheck(list_make1(condition), executor);
  ExprContext* context = GetPerTupleExprContext(executor);
  TupleTableSlot* slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);
  context->ecxt_scantuple = slot;
  slot->tts_tableOid = stream;
  Bitmapset* used = nullptr;
  pull_varattnos(pg::as(condition), 1, &used);
  const List* wanted = columns_among(stream, used);
  Snapshot snapshot = RegisterSnapshot(GetActiveSnapshot());
  Scan* scan = pg::entry([&] {
    return pg::owned_by(executor->es_query_cxt, std::make_unique<Scan>(stream, wanted, snapshot));
  });

  bool passed = true;
  while (passed && pg::entry([&] { return scan->next(slot); })) {
    ExecStoreVirtualTuple(slot);
    passed = ExecCheck(check, context);
    ExecClearTuple(slot);
    ResetExprContext(context);
    CHECK_FOR_INTERRUPTS();
  }
  UnregisterSnapshot(snapshot);
  ExecDropSingleTupleTableSlot(slot);
  MemoryContextSwitchTo(outer);
  FreeExecutorState(executor);
  table_close(relation, NoLock);
  return passed;
}

void add_scan_callbacks(FdwRoutine& routine) {
  routine.GetForeignRelSize = estimate_size;
  routine.GetForeignPaths = add_paths;
  routine.GetForeignPlan = make_plan;
  routine.BeginForeignScan = begin_scan;
  routine.IterateForeignScan = next_row;
  routine.ReScanForeignScan = [](ForeignScanState* state) { scan_of(state).rewind(); };
  routine.EndForeignScan = [](ForeignScanState*) {};
}

}  // namespace weir::stream
