#include "pg/aggregate_call.h"

#include <algorithm>

#include "engine/aggregates/numeric_state.h"
#include "pg/nodes.h"
#include "pg/portable_state.h"
#include "pg/rows.h"

extern "C" {
#include "catalog/pg_aggregate.h"
#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "parser/parse_agg.h"
#include "parser/parse_coerce.h"
#include "utils/datum.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
}

namespace weir::pg {
namespace {

bool any_null(std::span<const NullableDatum> values) {
  return std::ranges::any_of(values, &NullableDatum::isnull);
}

NullableDatum datum_at(const engine::Column& column, engine::Row row) {
  return column.is_null(row) ? NullableDatum{0, true} : NullableDatum{column.values[row], false};
}

Datum parse(Oid type, char* text) {
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(type, &input, &parameter);
  return OidInputFunctionCall(input, text, parameter, -1);
}

}  // namespace

AggregateCall::AggregateCall(const Aggref* aggref, MemoryContext scratch)
    : work_(AllocSetContextCreateInternal(CurrentMemoryContext, "pg_weir aggregate work",
                                          ALLOCSET_DEFAULT_SIZES)) {
  const AggregateDefinition definition = define_aggregate(aggref);
  check_aggregate_privileges(aggref, definition);
  get_typlenbyval(definition.state_type, &state_length_, &state_by_value_);
  prepare_executor_state(aggref, scratch);
  prepare_functions(aggref, definition);

  if (definition.initial_value != nullptr) {
    initial_ = {parse(definition.state_type, definition.initial_value), false};
  } else if (transition_->flinfo->fn_strict &&
             (inputs().empty() ||
              !IsBinaryCoercible(definition.argument_types[definition.direct_arguments],
                                 definition.state_type))) {
    // CREATE AGGREGATE refuses this, but the function may have been made strict since.
    ereport(ERROR, errcode(ERRCODE_INVALID_FUNCTION_DEFINITION),
            errmsg("the first input of aggregate %s cannot serve as its state",
                   get_func_name(aggref->aggfnoid)),
            errhint("Give the aggregate an initial condition, or make its transition function "
                    "accept nulls."));
  }
}

void AggregateCall::prepare_executor_state(const Aggref* aggref, MemoryContext scratch) {
  const auto make_context = [](MemoryContext memory) {
    ExprContext* context = makeNode(ExprContext);
    context->ecxt_per_query_memory = CurrentMemoryContext;
    context->ecxt_per_tuple_memory = memory;
    return context;
  };
  node_ = makeNode(AggState);
  node_->numaggs = node_->numtrans = node_->maxsets = 1;
  node_->tmpcontext = make_context(scratch);
  node_->curaggcontext = make_context(work_);
  node_->aggcontexts = &node_->curaggcontext;
  node_->curpertrans = node_->pertrans = make<AggStatePerTransData>();
  node_->pertrans->aggref = as<Aggref>(aggref);
}

void AggregateCall::prepare_functions(const Aggref* aggref, const AggregateDefinition& definition) {
  auto* types = const_cast<Oid*>(definition.argument_types.data());
  const Oid state = definition.state_type;
  const Oid collation = aggref->inputcollid;
  Expr* call = nullptr;

  build_aggregate_transfn_expr(types, definition.arguments, definition.direct_arguments,
                               aggref->aggvariadic, state, collation, definition.transition,
                               InvalidOid, &call, nullptr);
  transition_ = prepare(definition.transition, call,
                        1 + definition.arguments - definition.direct_arguments, collation);

  if (definition.final != InvalidOid) {
    const int arguments =
        1 + (definition.final_takes_extra ? definition.arguments : definition.direct_arguments);
    build_aggregate_finalfn_expr(types, arguments, state, aggref->aggtype, collation,
                                 definition.final, &call);
    final_ = prepare(definition.final, call, arguments, collation);
  }

  if (definition.combine != InvalidOid) {
    Oid other = state;
    build_aggregate_transfn_expr(&other, 1, 0, aggref->aggvariadic, state, collation,
                                 definition.combine, InvalidOid, &call, nullptr);
    combine_ = prepare(definition.combine, call, 2, collation);
  }

  if (definition.serialize != InvalidOid) {
    build_aggregate_serialfn_expr(definition.serialize, &call);
    serialize_ = prepare(definition.serialize, call, 1, InvalidOid);
    build_aggregate_deserialfn_expr(definition.deserialize, &call);
    deserialize_ = prepare(definition.deserialize, call, 2, InvalidOid);
  }
}

FunctionCallInfo AggregateCall::prepare(Oid function, Expr* expression, int arguments,
                                        Oid collation) const {
  auto* lookup = make<FmgrInfo>();
  fmgr_info(function, lookup);
  fmgr_info_set_expr(as(expression), lookup);
  auto* info = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(arguments)));
  InitFunctionCallInfoData(*info, lookup, static_cast<short>(arguments), collation, as(node_),
                           nullptr);
  return info;
}

NullableDatum AggregateCall::invoke(FunctionCallInfo function, MemoryContext memory) {
  if (function->flinfo->fn_strict &&
      any_null({function->args, static_cast<std::size_t>(function->nargs)})) {
    return {0, true};
  }
  node_->curaggcontext->ecxt_per_tuple_memory = memory;
  function->isnull = false;
  const Datum value = FunctionCallInvoke(function);
  return {function->isnull ? 0 : value, function->isnull};
}

void AggregateCall::release() {
  node_->curaggcontext->ecxt_per_tuple_memory = work_;
  ReScanExprContext(node_->curaggcontext);
}

void AggregateCall::set_inputs(std::span<const engine::Column> arguments, engine::Row row) const {
  const std::span<NullableDatum> values = inputs();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = datum_at(arguments[i], row);
}

Datum AggregateCall::copy(Datum value, MemoryContext memory) const {
  if (state_by_value_) return value;
  MemoryContext previous = MemoryContextSwitchTo(memory);
  // A function may return a pointer into a table's TOAST data, which a later transaction may lose.
  const Datum result = state_length_ == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
                                           : datumCopy(value, false, state_length_);
  MemoryContextSwitchTo(previous);
  return result;
}

void AggregateCall::advance(TransitionState& state, MemoryContext memory, MemoryContext home) {
  const bool strict = transition_->flinfo->fn_strict;
  if (strict && any_null(inputs())) return;
  if (!state.started) {
    state.started = true;
    if (!initial_.isnull) {
      state = {copy(initial_.value, home), false, true};
    } else if (strict) {
      state = {copy(inputs().front().value, home), false, true};
      return;
    }
  }
  apply(transition_, state, memory, home);
}

void AggregateCall::merge(TransitionState& state, NullableDatum later, MemoryContext memory,
                          MemoryContext home) {
  if (combine_ == nullptr) elog(ERROR, "an aggregate with no combine function cannot be merged");
  // A strict transition function never leaves a null state, so neither may a merge.
  if (transition_->flinfo->fn_strict && (later.isnull || (state.started && state.is_null))) {
    replace(state, {0, true});
    return;
  }
  const bool strict = combine_->flinfo->fn_strict;
  if (deserialize_ != nullptr) {
    deserialize_->args[0] = later;
    if (!later.isnull) later = invoke(deserialize_, work_);
  } else if (!state.started || (strict && state.is_null)) {
    // Combining it with the initial value would count that twice.
    replace(state, later.isnull ? later : NullableDatum{copy(later.value, home), false});
    return;
  }
  if (strict && later.isnull) return;
  combine_->args[1] = later;
  apply(combine_, state, memory, home);
}

bool AggregateCall::starts_neutral() {
  if (initial_.isnull) return true;
  TransitionState state{copy(initial_.value, work_), false, true};
  merge(state, {copy(initial_.value, work_), false}, work_, work_);
  const bool is_same =
      !state.is_null && datum_image_eq(state.value, initial_.value, state_by_value_, state_length_);
  release();
  return is_same;
}

void AggregateCall::apply(FunctionCallInfo function, TransitionState& state, MemoryContext memory,
                          MemoryContext home) {
  function->args[0] = {state.value, state.is_null};
  NullableDatum next = invoke(function, memory);
  if (!state_by_value_ && next.value != state.value) {
    // An expanded object that was built in the aggregate context is there to be changed in place.
    const bool in_place = DatumIsReadWriteExpandedObject(next.value, next.isnull, state_length_) &&
                          MemoryContextGetParent(DatumGetEOHP(next.value)->eoh_context) == memory;
    if (!next.isnull && !in_place) next.value = copy(next.value, home);
  }
  replace(state, next);
}

void AggregateCall::replace(TransitionState& state, NullableDatum next) const {
  if (!state_by_value_ && next.value != state.value) {
    if (DatumIsReadWriteExpandedObject(state.value, state.is_null, state_length_)) {
      DeleteExpandedObject(state.value);
    } else if (!state.is_null) {
      pfree(DatumGetPointer(state.value));
    }
  }
  state = {next.value, next.isnull, true};
}

NullableDatum AggregateCall::finish(TransitionState state, std::span<const engine::Column> direct,
                                    engine::Row row, MemoryContext memory) {
  if (!state.started && !initial_.isnull) state = {copy(initial_.value, memory), false, true};
  const NullableDatum value{MakeExpandedObjectReadOnly(state.value, state.is_null, state_length_),
                            state.is_null};
  if (final_ == nullptr) return value;

  final_->args[0] = value;
  for (std::size_t i = 0; i + 1 < static_cast<std::size_t>(final_->nargs); ++i) {
    // Those after the direct arguments only tell a polymorphic function its types.
    final_->args[i + 1] = i < direct.size() ? datum_at(direct[i], row) : NullableDatum{0, true};
  }
  return invoke(final_, memory);
}

NullableDatum AggregateCall::serialize(Datum state) {
  serialize_->args[0] = {state, false};
  return invoke(serialize_, work_);
}

NullableDatum AggregateCall::revive(Datum bytes, MemoryContext memory) {
  if (const int sums = numeric_sums_in_state(deserialize_->flinfo->fn_oid))
    engine::check_numeric_state(bytes_of(bytes), sums);
  deserialize_->args[0] = {bytes, false};
  // What this gives is only promised to be good as the second argument of the combine function.
  combine_->args[1] = invoke(deserialize_, work_);
  combine_->args[0] = {0, true};
  return invoke(combine_, memory);
}

AggregateCallCache::AggregateCallCache(const Aggref* aggref, MemoryContext memory,
                                       Workspace& workspace)
    : aggref_(call_in(memory,
                      [&] {
                        // The planner would fill this in, and AggGetAggref() shows it.
                        Aggref* own = copy(aggref);
                        own->aggtranstype = define_aggregate(aggref).state_type;
                        return own;
                      })),
      workspace_(workspace) {}

AggregateCall& AggregateCallCache::get() {
  if (generation_ != workspace_.generation()) {
    MemoryContext previous = MemoryContextSwitchTo(workspace_.executor());
    call_ = make(AggregateCall(aggref_, workspace_.scratch()));
    MemoryContextSwitchTo(previous);
    generation_ = workspace_.generation();
  }
  return *call_;
}

}  // namespace weir::pg
