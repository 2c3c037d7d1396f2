// A group's state, its sort and its temporary files belong to the workspace's executor memory and
// to the transaction. finish() releases them. After an error the abort has done so, and this code
// knows by the workspace's generation that its pointers are dead.
#include <stdexcept>

#include "pg/aggregate_call.h"
#include "pg/aggregates.h"
#include "pg/nodes.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/tuplesort.h"
}

namespace weir::pg {
namespace {

// Sorts the rows of one group after another. A last column numbers them, so that ties stay in
// order of arrival. With DISTINCT, it drops repeats. It has no destructor, and raises.
class InputSort {
 public:
  InputSort(List* arguments, List* order, bool distinct) {
    const int arrival = list_length(arguments) + 1;
    Expr* number = as<Expr>(makeNullConst(INT8OID, -1, InvalidOid));
    TupleDesc columns = ExecTypeFromTL(lappend(
        list_copy(arguments),
        makeTargetEntry(number, static_cast<AttrNumber>(arrival), nullptr, /*resjunk=*/true)));
    in_ = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
    out_ = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
    if (distinct) previous_ = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);

    for (SortGroupClause* clause : each<SortGroupClause>(order)) {
      if (clause->sortop == InvalidOid) elog(ERROR, "an aggregate's input has no sort order");
      const TargetEntry* entry = get_sortgroupclause_tle(clause, arguments);
      add_key(entry->resno, clause->sortop, exprCollation(as(entry->expr)), clause->nulls_first);
      if (distinct) fmgr_info(get_opcode(clause->eqop), equalities_.push_back(make<FmgrInfo>()));
    }
    add_key(arrival, Int8LessOperator, InvalidOid, false);
  }

  void begin(MemoryContext memory) {
    MemoryContext previous = MemoryContextSwitchTo(memory);
    sort_ = tuplesort_begin_heap(in_->tts_tupleDescriptor, keys_.size(), keys_.begin(),
                                 operators_.begin(), collations_.begin(), nulls_first_.begin(),
                                 work_mem, nullptr, TUPLESORT_NONE);
    MemoryContextSwitchTo(previous);
  }

  void add(std::span<const engine::Column> arguments, engine::Row row) {
    ExecClearTuple(in_);
    const int last = in_->tts_tupleDescriptor->natts - 1;
    for (int i = 0; i < last; ++i) {
      in_->tts_isnull[i] = arguments[i].is_null(row);
      in_->tts_values[i] = in_->tts_isnull[i] ? 0 : arguments[i].values[row];
    }
    in_->tts_isnull[last] = false;
    in_->tts_values[last] = Int64GetDatum(arrivals_++);
    tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(in_));
  }

  void sort() { tuplesort_performsort(sort_); }

  // Gives the first columns of the next row. They are good until the next call.
  bool next(std::span<NullableDatum> values) {
    do {
      CHECK_FOR_INTERRUPTS();
      if (!tuplesort_gettupleslot(sort_, /*forward=*/true, /*copy=*/false, out_, nullptr)) {
        return false;
      }
      slot_getallattrs(out_);
    } while (is_repeat());
    if (previous_ != nullptr) slot_getallattrs(ExecCopySlot(previous_, out_));
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = {out_->tts_values[i], out_->tts_isnull[i]};
    }
    return true;
  }

  void end() {
    ExecClearTuple(out_);
    if (previous_ != nullptr) ExecClearTuple(previous_);
    tuplesort_end(sort_);
  }

 private:
  [[nodiscard]] bool is_repeat() const {
    if (previous_ == nullptr || TTS_EMPTY(previous_)) return false;
    for (int i = 0; i < equalities_.size(); ++i) {
      const int column = keys_[i] - 1;
      if (out_->tts_isnull[column] != previous_->tts_isnull[column]) return false;
      if (!out_->tts_isnull[column] &&
          !DatumGetBool(FunctionCall2Coll(equalities_[i], collations_[i], out_->tts_values[column],
                                          previous_->tts_values[column]))) {
        return false;
      }
    }
    return true;
  }

  void add_key(int column, Oid sort_operator, Oid collation, bool nulls_first) {
    keys_.push_back(static_cast<AttrNumber>(column));
    operators_.push_back(sort_operator);
    collations_.push_back(collation);
    nulls_first_.push_back(nulls_first);
  }

  Array<AttrNumber> keys_;
  Array<Oid> operators_;
  Array<Oid> collations_;
  Array<bool> nulls_first_;
  Array<FmgrInfo*> equalities_;  // with DISTINCT, as is previous_
  TupleTableSlot* previous_ = nullptr;
  TupleTableSlot* in_ = nullptr;
  TupleTableSlot* out_ = nullptr;
  Tuplesortstate* sort_ = nullptr;
  int64 arrivals_ = 0;
};

}  // namespace

struct AggregateReplay::Impl {
  Impl(const Aggref* aggref, Workspace& borrowed)
      : workspace(borrowed),
        calls(aggref, context.get(), borrowed),
        order(input_order(calls.aggref())),
        result_type(call([&] { return value_type(aggref->aggtype); })),
        needs_check(call([&] { return refuses_some_rows(aggref); })) {}

  // Forgets what was made in an earlier generation. Raises.
  void refresh() {
    if (generation == workspace.generation()) return;
    in_group = false;
    if (order != NIL) {
      MemoryContext previous = MemoryContextSwitchTo(workspace.executor());
      sort = make(InputSort(calls.aggref()->args, order, calls.aggref()->aggdistinct != NIL));
      MemoryContextSwitchTo(previous);
    }
    generation = workspace.generation();
  }

  void require_group() const {
    if (!in_group || generation != workspace.generation()) {
      throw std::logic_error("an aggregate's replay has not begun");
    }
  }

  // Raises.
  void advance(AggregateCall& call) {
    call.advance(state, call.work(), call.work());
    calls.next_turn();
  }

  // Raises.
  void end_group(AggregateCall& call) {
    in_group = false;
    if (sort != nullptr) sort->end();
    call.release();
  }

  Workspace& workspace;
  OwnedContext context{"pg_weir aggregate replay"};
  AggregateCallCache calls;
  List* order;
  ValueType result_type;
  bool needs_check;

  std::uint64_t generation = 0;  // of all that follows
  InputSort* sort = nullptr;
  bool in_group = false;
  TransitionState state;
};

AggregateReplay::AggregateReplay(const Aggref* aggref, Workspace& workspace)
    : impl_(std::make_unique<Impl>(aggref, workspace)) {}

AggregateReplay::~AggregateReplay() = default;

void AggregateReplay::check(std::span<const engine::Column> arguments, engine::Selection rows,
                            engine::Arena& /*arena*/) {
  if (!impl_->needs_check) return;
  MemoryContext scratch = impl_->workspace.scratch();
  impl_->calls.run([&](AggregateCall& call) {
    for (const engine::Row row : rows) {
      TransitionState trial;
      call.set_inputs(arguments, row);
      call.advance(trial, scratch, scratch);
      impl_->calls.next_turn();
    }
  });
}

void AggregateReplay::begin() {
  Impl& replay = *impl_;
  replay.calls.run([&](AggregateCall& call) {
    replay.refresh();
    if (replay.in_group) replay.end_group(call);
    if (replay.sort != nullptr) replay.sort->begin(call.work());
    replay.state = {};
    replay.in_group = true;
  });
}

void AggregateReplay::add(std::span<const engine::Column> arguments, engine::Selection rows,
                          const engine::Weight* weights) {
  Impl& replay = *impl_;
  replay.require_group();
  replay.calls.run([&](AggregateCall& call) {
    for (const engine::Row row : rows) {
      for (engine::Weight left = weights == nullptr ? 1 : weights[row]; left > 0; --left) {
        if (replay.sort != nullptr) {
          replay.sort->add(arguments, row);
          replay.calls.next_turn();
        } else {
          call.set_inputs(arguments, row);
          replay.advance(call);
        }
      }
    }
  });
}

NullableDatum AggregateReplay::finish(std::span<const engine::Column> direct, engine::Row row,
                                      engine::Arena& arena) {
  Impl& replay = *impl_;
  replay.require_group();
  NullableDatum result{0, true};
  replay.calls.run([&](AggregateCall& call) {
    if (replay.sort != nullptr) {
      replay.sort->sort();
      while (replay.sort->next(call.inputs())) replay.advance(call);
    }
    result = call.finish(replay.state, direct, row, call.work());
    if (!result.isnull) result.value = import_value(replay.result_type, result.value, arena);
    replay.end_group(call);
  });
  return result;
}

}  // namespace weir::pg
