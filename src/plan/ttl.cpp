#include "plan/ttl.h"

#include <algorithm>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/closing.h"
#include "plan/inputs.h"
#include "plan/memory.h"
#include "plan/sources.h"
#include "plan/time_stages.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace weir::plan {
namespace {

Output* output_named(const Plan& plan, const char* name) {
  Output* output = std::ranges::find_if(plan.outputs, [&](const Output& each) {
    return each.name != nullptr && strcmp(each.name, name) == 0;
  });
  return output == plan.outputs.end() ? nullptr : output;
}

// Null if the view has no ttl.
Output* ttl_output(const Flow& flow) {
  const char* name = flow.options.ttl_column;
  if ((name != nullptr) != flow.options.ttl.has_value()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("options \"ttl\" and \"ttl_column\" need each other"),
            errhint("For example: WITH (ttl = '1 day', ttl_column = 'window_end')."));
  }
  if (name == nullptr) return nullptr;
  if (std::ranges::count(flow.plan.inputs, Input::Kind::kContents, &Input::kind) ==
      flow.plan.inputs.size()) {
    refuse(
        "a ttl on a query that reads only continuous views",
        "They have no clock. Give the ttl to the view that reads the stream: its rows then leave "
        "this one too.");
  }
  Output* output = output_named(flow.plan, name);
  if (output == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("ttl_column \"%s\" is not a column of the view", name),
            errhint("Name a column of the select list."));
  }
  const Oid type = output->type.base;
  if (type != TIMESTAMPTZOID && type != TIMESTAMPOID && type != DATEOID) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("ttl_column \"%s\" is of type %s", name, format_type_be(output->type.type)),
            errhint("Name a column of type timestamptz, timestamp or date."));
  }
  return output;
}

// A time without a zone is in the view's TimeZone, unless the clock has none either.
Expr* as_clock_time(const Flow& flow, Expr* time) {
  const char* zone = time_zone(*flow.plan.inputs[std::max(flow.timeline.input, 0)]);
  const Oid type = getBaseType(exprType(pg::as(time)));
  const Oid wanted = zone == nullptr ? TIMESTAMPTZOID : TIMESTAMPOID;
  if (type == wanted) return time;
  List* arguments = list_make1(time);
  Oid cast = zone != nullptr   ? F_TIMESTAMP_DATE
             : type == DATEOID ? F_TIMESTAMPTZ_DATE
                               : F_TIMESTAMPTZ_TIMESTAMP;
  if (type == TIMESTAMPTZOID) {
    cast = F_TIMEZONE_TEXT_TIMESTAMPTZ;
    arguments = lcons(
        makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(zone), false, false),
        arguments);
  }
  return pg::as<Expr>(
      makeFuncExpr(cast, wanted, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

int in_terms_of_clock(Flow& flow, Expr* time) {
  return compute(flow.plan, as_clock_time(flow, time));
}

// An expression of the keys as one of the rows; or null if it has more than keys.
Expr* below_grouping(const Grouping& grouping, Expr* expression) {
  if (!is_repeatable(expression)) return nullptr;
  bool has_other = false;
  Expr* below = pg::replace_nodes(expression, [&](Node* node, Index) -> Expr* {
    const int column = pg::referenced_column(node);
    const GroupKey* key = std::ranges::find(grouping.keys, column, &GroupKey::column);
    if (key != grouping.keys.end() && is_in_all_sets(grouping, *key))
      return pg::copy(key->expression);
    has_other = has_other || column >= 0;
    return nullptr;
  });
  return has_other ? nullptr : below;
}

bool is_call_of(const AggregateCall& call, const char* name) {
  return call.aggref != nullptr && call.aggref->aggfnoid < FirstNormalObjectId && !call.merges &&
         strcmp(get_func_name(call.aggref->aggfnoid), name) == 0;
}

// The call whose value this is, if it can give a group its time.
const AggregateCall* call_of(const Grouping& grouping, const Expr* value) {
  const AggregateCall* call =
      std::ranges::find(grouping.aggregates, pg::referenced_column(value), &AggregateCall::column);
  return call == grouping.aggregates.end() || call->filter != nullptr || grouping.sets.size() > 1
             ? nullptr
             : call;
}

bool is_extreme(const AggregateCall* call) {
  return call != nullptr && (is_call_of(*call, "max") || is_call_of(*call, "min"));
}

bool is_latest_end(const Flow& flow, const AggregateCall* call) {
  return call != nullptr && call->aggref == nullptr && flow.session_end >= 0 &&
         pg::referenced_column(pg::each<Expr>(call->inputs)[0]) == flow.session_end;
}

// A group's time moves with its events. Either they come straight from the stream, so that it is
// known whether the group had been removed before each, or the group stays until it has them all.
void add_moving_deadline(Flow& flow, Grouping& grouping, Expr* value) {
  const AggregateCall* call = call_of(grouping, value);
  if (!is_extreme(call) && !is_latest_end(flow, call)) {
    refuse("this ttl_column",
           "Name a column that is computed from the grouping keys, or that is the max() or min() "
           "of a time.");
  }
  if (flow.has_held() && !closes(grouping)) {
    if (flow.session_end < 0) {
      refuse("a ttl_column that can still change, above a window that keeps events waiting,",
             "Name a grouping key. For a session, group by just its partition and its window.");
    }
    grouping.deadlines.push_back({Deadline::Effect::kKeep, flow.session_end, kClosed});
  }
  Expr*& input = pg::each<Expr>(call->inputs)[0];
  input = reference_to(flow.plan, compute(flow.plan, input));
  Deadline deadline{Deadline::Effect::kRemove, in_terms_of_clock(flow, input),
                    ttl_horizon(flow.options), is_call_of(*call, "min")};
  if (!flow.has_held() && !closes(grouping)) {
    deadline.clock = flow.event_column(kClock);
    deadline.event = flow.event_column(kEventRow);
  }
  grouping.deadlines.push_back(deadline);
}

}  // namespace

engine::Horizon ttl_horizon(const catalog::ViewOptions& options) {
  return {engine::Horizon::Of::kClock, -options.ttl.value_or(0)};
}

Grouping* grouping_of_ttl(const Plan& plan, const catalog::ViewOptions& options) {
  const Output* output =
      options.ttl_column == nullptr ? nullptr : output_named(plan, options.ttl_column);
  if (output == nullptr || options.emit_final) return nullptr;
  for (int i = plan.stages.size() - 1; i >= 0; --i) {
    const Stage& stage = plan.stages[i];
    if (Grouping* grouping = stage.as<Grouping>()) {
      const bool is_its_own = below_grouping(*grouping, output->expression) != nullptr ||
                              is_extreme(call_of(*grouping, output->expression));
      return is_its_own ? grouping : nullptr;
    }
    if (stage.as<Filter>() == nullptr && stage.as<Compute>() == nullptr &&
        stage.as<Lookup>() == nullptr) {
      break;
    }
  }
  return nullptr;
}

bool plan_ttl(Flow& flow, Grouping& grouping) {
  const Output* output = ttl_output(flow);
  if (output == nullptr) return true;
  flow.use_time(engine::Horizon::Of::kClock);
  for (GroupKey& key : grouping.keys) {
    if (bms_is_member(key.column, columns_in(output->expression)))
      key.expression = reference_to(flow.plan, compute(flow.plan, key.expression));
  }
  Expr* time = below_grouping(grouping, output->expression);
  if (time == nullptr) {
    if (!flow.retracts()) add_moving_deadline(flow, grouping, output->expression);
    return !flow.retracts();
  }
  const int column = in_terms_of_clock(flow, time);
  const engine::Horizon horizon = ttl_horizon(flow.options);
  if (flow.retracts()) {
    flow.add({pg::make(Late{column, horizon, -1}), columns({column})});
  } else {
    flow.drop_late(column, horizon, kOlderThanTtl);
  }
  grouping.deadlines.push_back({Deadline::Effect::kRemove, column, horizon});
  return true;
}

void expire_result(Flow& flow) {
  Output* output = ttl_output(flow);
  if (output == nullptr) return;
  flow.use_time(engine::Horizon::Of::kClock);
  Plan& plan = flow.plan;
  if (may_change(output->expression))
    output->expression = reference_to(plan, flow.value_of(output->expression));
  Expr* time = pg::as<Expr>(makeRelabelType(as_clock_time(flow, pg::copy(output->expression)),
                                            INT8OID, -1, InvalidOid, COERCE_IMPLICIT_CAST));
  plan.ttl_output = plan.outputs.size();
  plan.ttl = ttl_horizon(flow.options);
  plan.outputs.push_back({nullptr, pg::value_type(INT8OID), time});
}

int admit_by_ttl(Flow& flow) {
  Output* output = ttl_output(flow);
  if (output == nullptr) return -1;
  output->expression = reference_to(flow.plan, compute(flow.plan, output->expression));
  const int column = in_terms_of_clock(flow, output->expression);
  flow.drop_late(column, ttl_horizon(flow.options), kOlderThanTtl);
  return column;
}

}  // namespace weir::plan
