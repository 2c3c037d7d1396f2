#include "plan/over_call.h"

#include "pg/nodes.h"
#include "plan/sources.h"
#include "plan/window_call.h"

extern "C" {
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"
}

namespace weir::plan {
namespace {

using Kind = OverFunction::Kind;
using Timing = Over::Timing;

constexpr const char* kWhenReading = "Leave it out here, and apply it when you read the view.";

Datum constant(Node* expression, const char* role) {
  if (!is_constant(pg::as<Expr>(expression))) {
    refuse(psprintf("%s that is not a constant", role),
           "It decides what has to be stored. Write a literal.");
  }
  const auto* value = castNode(Const, eval_const_expressions(nullptr, expression));
  if (value->constisnull)
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", role));
  return value->constvalue;
}

// Zero for CURRENT ROW, which has no expression.
FrameOffset offset_of(Node* expression, bool is_range) {
  if (expression == nullptr) return {};
  const Datum value = constant(expression, "a frame offset");
  const Interval zero{};
  if (is_range ? DatumGetBool(DirectFunctionCall2(interval_lt, value, PointerGetDatum(&zero)))
               : DatumGetInt64(value) < 0) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PRECEDING_OR_FOLLOWING_SIZE),
            errmsg("a frame offset must not be negative"));
  }
  return is_range ? FrameOffset{.time = *DatumGetIntervalP(value)}
                  : FrameOffset{.rows = DatumGetInt64(value)};
}

void set_frame(OverCall& call, const WindowClause* window) {
  const auto has = [&](int options) { return (window->frameOptions & options) != 0; };
  if (has(FRAMEOPTION_START_OFFSET_FOLLOWING | FRAMEOPTION_END_OFFSET_FOLLOWING |
          FRAMEOPTION_END_UNBOUNDED_FOLLOWING)) {
    refuse("a frame with FOLLOWING", "End the frame at CURRENT ROW or before, or use lead().");
  }
  if (has(FRAMEOPTION_GROUPS)) refuse("a GROUPS frame", "Use ROWS or RANGE.");
  if (has(FRAMEOPTION_EXCLUSION)) {
    refuse("a frame with EXCLUDE", "To leave the row itself out, end the frame at 1 PRECEDING.");
  }
  const bool is_range = has(FRAMEOPTION_RANGE);
  if (is_range && window->orderClause == NIL) {
    refuse(psprintf("%s() over a whole partition", call.function.name),
           "Without ORDER BY or ROWS, the frame has all the events that are yet to come. For those "
           "so far, add ROWS UNBOUNDED PRECEDING.");
  }
  if (is_range) call.timing = Timing::kPeers;
  call.function.start = offset_of(window->startOffset, is_range);
  if (has(FRAMEOPTION_START_UNBOUNDED_PRECEDING)) call.function.start.reset();
  call.function.end = offset_of(window->endOffset, is_range);
}

// Either is the last value of a frame of one row.
void set_lag(OverCall& call, const WindowFunc* written, int64 direction) {
  const std::span arguments = pg::each<Node>(written->args);
  const int64 rows =
      direction * (arguments.size() < 2
                       ? 1
                       : DatumGetInt32(constant(
                             arguments[1], psprintf("an offset of %s()", call.function.name))));
  call.function.kind = Kind::kLastValue;
  call.function.start = call.function.end = {rows};
  if (rows < 0) call.timing = Timing::kLead;
  if (rows > 0 && arguments.size() > 2) call.fallback = pg::as<Expr>(arguments[2]);
}

int64 nth_of(const WindowFunc* written) {
  const int32 nth =
      DatumGetInt32(constant(pg::each<Node>(written->args)[1], "an n of nth_value()"));
  if (nth < 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_ARGUMENT_FOR_NTH_VALUE),
            errmsg("the n of nth_value() must be at least 1"));
  }
  return nth;
}

void set_aggregate(OverCall& call, const WindowFunc* written) {
  auto* aggref = makeNode(Aggref);
  aggref->aggfnoid = written->winfnoid;
  aggref->aggtype = written->wintype;
  aggref->aggcollid = written->wincollid;
  aggref->inputcollid = written->inputcollid;
  aggref->aggstar = written->winstar;
  aggref->aggkind = AGGKIND_NORMAL;
  aggref->location = -1;
  if (pg::is_combine(aggref)) refuse("weir.combine() with OVER", "Use the aggregate itself.");
  call.function.aggref = aggref;
  call.arguments = NIL;
  for (Node* argument : pg::each<Node>(written->args)) {
    // An untyped literal could not be stored.
    if (const auto* literal = pg::as<Const>(argument);
        IsA(argument, Const) && literal->consttype == UNKNOWNOID) {
      const Datum text =
          literal->constisnull ? 0 : DirectFunctionCall1(textin, literal->constvalue);
      argument = pg::as(
          makeConst(TEXTOID, -1, get_typcollation(TEXTOID), -1, text, literal->constisnull, false));
    }
    call.arguments = lappend(call.arguments, argument);
    const auto number = static_cast<AttrNumber>(list_length(call.arguments));
    aggref->args =
        lappend(aggref->args, makeTargetEntry(pg::as<Expr>(argument), number, nullptr, false));
    aggref->aggargtypes = lappend_oid(aggref->aggargtypes, exprType(argument));
  }
  pg::check_aggregate_arguments(aggref);
}

}  // namespace

TargetEntry* order_of(const WindowClause* window, const Query* query) {
  if (window->orderClause == NIL) return nullptr;
  SortGroupClause* order = pg::each<SortGroupClause>(window->orderClause)[0];
  TargetEntry* target = get_sortgroupclause_tle(order, query->targetList);
  const Oid type = getBaseType(exprType(pg::as(target->expr)));
  if (list_length(window->orderClause) > 1 || (type != TIMESTAMPTZOID && type != TIMESTAMPOID) ||
      order->sortop != lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr) {
    refuse("OVER in any order but that of the stream or of its time",
           "Order by the stream's time alone, ascending, or leave ORDER BY out; ties are in the "
           "stream's order. Only row_number(), rank() and dense_rank() take any order.");
  }
  return target;
}

OverCall interpret_call(const WindowFunc* call, const WindowClause* window) {
  const bool is_ordered = window->orderClause != NIL;
  OverCall result{is_ordered ? Timing::kInTimeOrder : Timing::kOnArrival,
                  {.name = get_func_name(call->winfnoid)},
                  list_copy_head(call->args, 1)};
  OverFunction& function = result.function;
  switch (call->winfnoid) {
    case F_ROW_NUMBER:
      function.kind = Kind::kRowNumber;
      return result;
    case F_RANK_:
    case F_DENSE_RANK_:
      if (!is_ordered) {
        refuse(psprintf("%s() without ORDER BY", function.name),
               "Order by the stream's time, or use row_number().");
      }
      function.kind = call->winfnoid == F_RANK_ ? Kind::kRank : Kind::kDenseRank;
      return result;
    case F_LAG_ANYELEMENT:
    case F_LAG_ANYELEMENT_INT4:
    case F_LAG_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
      set_lag(result, call, 1);
      return result;
    case F_LEAD_ANYELEMENT:
    case F_LEAD_ANYELEMENT_INT4:
    case F_LEAD_ANYCOMPATIBLE_INT4_ANYCOMPATIBLE:
      set_lag(result, call, -1);
      return result;
    case F_NTH_VALUE:
      function.nth = nth_of(call);
      [[fallthrough]];
    case F_FIRST_VALUE:
      function.kind = Kind::kNthValue;
      break;
    case F_LAST_VALUE:
      function.kind = Kind::kLastValue;
      break;
    default:
      if (!call->winagg) refuse(psprintf("%s() over a stream", function.name), kWhenReading);
      set_aggregate(result, call);
  }
  set_frame(result, window);
  return result;
}

}  // namespace weir::plan
