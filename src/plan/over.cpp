#include "plan/over.h"

#include <algorithm>
#include <utility>

#include "pg/compat.h"
#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/conditions.h"
#include "plan/level.h"
#include "plan/over_call.h"
#include "plan/sources.h"
#include "plan/stored_values.h"

extern "C" {
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
}

namespace weir::plan {
namespace {

using Kind = OverFunction::Kind;
using Timing = Over::Timing;

// All that the functions take from a row is computed before the first of their stages, while an
// error can still be traced to the event.
class OverPlanner {
 public:
  OverPlanner(Plan& plan, Level& level) : plan_(plan), level_(level), query_(level.query()) {}

  void run() {
    for (TargetEntry* target : pg::each<TargetEntry>(query_->targetList)) {
      target->expr = pg::replace_nodes(target->expr, [&](Node* node, Index depth) {
        return depth == 0 && IsA(node, WindowFunc) ? value_of(pg::as<WindowFunc>(node)) : nullptr;
      });
    }
    bool is_sorted = false;
    for (const Timing timing :
         {Timing::kOnArrival, Timing::kInTimeOrder, Timing::kPeers, Timing::kLead}) {
      for (Over* over : stages_) {
        if (over->timing != timing) continue;
        if (over->time < 0) check_has_stream_order(is_sorted);
        over->sorts = over->time >= 0 && !std::exchange(is_sorted, true);
        add_stage(*over);
      }
    }
  }

 private:
  Expr* translate(Expr* written) {
    return level_.translate(pg::in_base_columns(query_, pg::as(written)));
  }

  // The select list may show a key, and must then show the value that was used.
  Bitmapset* compute_target(TargetEntry* target) {
    auto field = [&](Expr* value) { return reference_to(plan_, compute(plan_, value)); };
    target->expr = map_fields(translate(target->expr), field);
    return columns_in(target->expr);
  }

  Expr* value_of(const WindowFunc* written) {
    const WindowClause* window = *std::ranges::find(pg::each<WindowClause>(query_->windowClause),
                                                    written->winref, &WindowClause::winref);
    TargetEntry* order = order_of(window, query_);
    OverCall call = interpret_call(written, window);
    Over wanted{call.timing};
    for (SortGroupClause* key : pg::each<SortGroupClause>(window->partitionClause)) {
      TargetEntry* target = get_sortgroupclause_tle(key, query_->targetList);
      check_equality(key, target->expr);
      wanted.keys = bms_join(wanted.keys, compute_target(target));
    }
    if (order != nullptr) wanted.time = bms_singleton_member(compute_target(order));
    Over& over = stage_for(wanted);

    OverFunction& function = call.function;
    if (written->aggfilter != nullptr)
      function.filter = compute(plan_, is_true(translate(written->aggfilter)));
    for (Expr* argument : pg::each<Expr>(call.arguments)) {
      storable_type(argument, psprintf("an argument of %s()", function.name));
      Expr* filter = function.filter < 0 ? nullptr : reference_to(plan_, function.filter);
      function.arguments.push_back(compute(plan_, only_where(filter, translate(argument))));
    }
    if (function.kind == Kind::kRank || function.kind == Kind::kDenseRank)
      function.arguments.push_back(over.time);
    Expr* value = add_function(over, function, pg::value_type_of(pg::as<Expr>(written)));
    return call.fallback == nullptr ? value
                                    : with_fallback(over, function.end.rows, value, call.fallback);
  }

  Expr* add_function(Over& over, OverFunction function, const pg::ValueType& type) {
    Expr* value = add_column(plan_, type);
    function.result = pg::referenced_column(value);
    over.functions.push_back(function);
    over.lead = std::max(over.lead, -function.end.rows);
    return value;
  }

  // As in the server, the fallback is evaluated only for the rows that need it.
  Expr* with_fallback(Over& over, int64 rows, Expr* value, Expr* fallback) {
    Expr* number = add_function(over, {Kind::kRowNumber}, pg::value_type(INT8OID));
    Const* limit =
        makeConst(INT8OID, -1, InvalidOid, sizeof rows, Int64GetDatum(rows), false, true);
    Expr* has_value = pg::as<Expr>(makeFuncExpr(F_INT8GT, BOOLOID, list_make2(number, limit),
                                                InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
    return choice(has_value, value, fallback);
  }

  Over& stage_for(const Over& wanted) {
    for (Over* over : stages_) {
      if (over->timing != wanted.timing) continue;
      if (over->time == wanted.time && bms_equal(over->keys, wanted.keys)) return *over;
      if (wanted.timing == Timing::kLead) {
        refuse("lead() over two different windows",
               "Each would make the rows wait in another order. Use lag() for one of them.");
      }
    }
    return *stages_.push_back(pg::make(wanted));
  }

  void check_has_stream_order(bool is_sorted) const {
    if (is_sorted) {
      refuse("lead() without ORDER BY, beside a window that has one,",
             "Order its window by the stream's time too.");
    }
    if (plan_.has_sorted_input) {
      refuse("OVER without ORDER BY, above a subquery or view that has one,",
             "Move the ORDER BY into the window.");
    }
  }

  void add_stage(Over& over) {
    Stage stage{&over, bms_union(over.keys, columns({over.time}))};
    stage.holds = over.timing == Timing::kPeers || over.timing == Timing::kLead;
    for (OverFunction& function : over.functions) {
      function.end.rows += over.lead;
      if (function.start) function.start->rows += over.lead;
      stage.reads = bms_join(stage.reads, function.reads());
      stage.fills = bms_add_member(stage.fills, function.result);
    }
    plan_.stages.push_back(stage);
  }

  Plan& plan_;
  Level& level_;
  Query* query_;
  pg::Array<Over*> stages_;
};

}  // namespace

Bitmapset* OverFunction::reads() const {
  Bitmapset* read = columns({filter});
  for (const int column : arguments) read = bms_add_member(read, column);
  return read;
}

bool Over::expires() const {
  return timing == Timing::kPeers &&
         std::ranges::all_of(functions, [](const auto& each) { return each.start.has_value(); });
}

void add_window_functions(Plan& plan, Level& level) { OverPlanner(plan, level).run(); }

void plan_over(Flow& flow, const Stage& stage) {
  Over& over = *stage.as<Over>();
  if (over.sorts) {
    flow.put_in_order(over.time, "OVER");
  } else if (over.time >= 0) {
    flow.need_clock(over.time, "OVER");
  } else {
    flow.need_events("OVER");
    if (flow.has_held()) {
      refuse("OVER without ORDER BY, above a window that keeps events waiting,",
             "They are no longer in the stream's order. Order by the stream's time.");
    }
  }
  flow.plan.keeps_order |= flow.timeline.input < 0;
  List* keys = NIL;
  for (int column = -1; (column = bms_next_member(over.keys, column)) >= 0;)
    keys = lappend(keys, reference_to(flow.plan, column));
  over.partitioning = flow.add_partitioning(keys, over.expires() ? 1 : 0, "a PARTITION BY key");
  over.frame_queue = flow.add_queue();
  over.partition_id = new_column(flow.plan, INT8OID);
  over.row_number = new_column(flow.plan, INT8OID);
  if (over.timing == Timing::kPeers) over.waiting_queue = flow.add_queue();
  if (over.timing == Timing::kLead) {
    if (flow.closes >= 0) {
      refuse("emit = 'final' with lead() above a window",
             "A row waits for a later event, and may come after its window has closed. Use lag(), "
             "or leave the option out.");
    }
    flow.has_lost_time = true;
    flow.bounds = {};
  }
  flow.add(stage);
}

}  // namespace weir::plan
