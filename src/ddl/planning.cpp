#include "ddl/planning.h"

#include <utility>

#include "catalog/schema.h"
#include "pg/nodes.h"
#include "plan/plain_select.h"
#include "runtime/cluster/node_scan.h"
#include "runtime/cluster/state_request.h"
#include "runtime/functions/combine_rewrite.h"

extern "C" {
#include "access/transam.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

planner_hook_type next_planner_hook = nullptr;
needs_fmgr_hook_type next_needs_hook = nullptr;

bool calls_added_function(const Node* node, Index /*depth*/) {
  const Oid function = IsA(node, FuncExpr)     ? pg::as<FuncExpr>(node)->funcid
                       : IsA(node, Aggref)     ? pg::as<Aggref>(node)->aggfnoid
                       : IsA(node, WindowFunc) ? pg::as<WindowFunc>(node)->winfnoid
                                               : InvalidOid;
  return function >= FirstNormalObjectId;
}

bool may_be_inlined(const Node* node, Index depth) {
  const Node* call =
      IsA(node, RangeTblFunction) ? pg::as<RangeTblFunction>(node)->funcexpr : nullptr;
  return call != nullptr && IsA(call, FuncExpr) && pg::as<FuncExpr>(call)->funcretset &&
         calls_added_function(call, depth);
}

// The server inlines no function that a hook asks for.
bool keeps_from_inlining(Oid function) {
  return get_func_retset(function) || (next_needs_hook != nullptr && next_needs_hook(function));
}

PlannedStmt* on_planning(Query* query, const char* text, int options, ParamListInfo parameters) {
  const planner_hook_type next =
      next_planner_hook != nullptr ? next_planner_hook : standard_planner;
  if (!pg::any_node(query, calls_added_function) || !OidIsValid(catalog::internal_schema()))
    return next(query, text, options, parameters);
  runtime::rewrite_combine_calls(query);
  runtime::expand_state_requests(query);
  plan::lower_clauses(query);

  // The body of a function that is inlined does not pass through here. If it turns out to have one
  // of our clauses, the function is left to plan its own query.
  Query* again = needs_fmgr_hook != keeps_from_inlining && pg::any_node(query, may_be_inlined)
                     ? pg::copy(query)
                     : nullptr;
  const uint64 unplanned = plan::unplanned_clauses();
  PlannedStmt* volatile planned = next(query, text, options, parameters);
  if (again == nullptr || plan::unplanned_clauses() == unplanned) return planned;
  next_needs_hook = std::exchange(needs_fmgr_hook, keeps_from_inlining);
  PG_TRY();
  { planned = next(again, text, options, parameters); }
  PG_FINALLY();
  { needs_fmgr_hook = next_needs_hook; }
  PG_END_TRY();
  return planned;
}

}  // namespace

void install_planner_hook() {
  next_planner_hook = std::exchange(planner_hook, on_planning);
  runtime::install_node_scans();
}

}  // namespace weir::ddl
