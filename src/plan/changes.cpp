#include "plan/changes.h"

#include "catalog/schema.h"
#include "pg/nodes.h"
#include "plan/grouping.h"
#include "plan/window_call.h"

extern "C" {
#include "parser/parsetree.h"
#include "utils/rls.h"
}

namespace weir::plan {

Oid changed_relation(const Query* query) {
  const FromExpr* from = query->jointree;
  if (from == nullptr || list_length(from->fromlist) != 2 || from->quals != nullptr ||
      is_grouped(query) || query->hasWindowFuncs || query->distinctClause != NIL) {
    return InvalidOid;
  }
  const auto entry = [&](int place, RTEKind kind) -> const RangeTblEntry* {
    const auto* item = pg::as<RangeTblRef>(list_nth(from->fromlist, place));
    if (!IsA(item, RangeTblRef)) return nullptr;
    const RangeTblEntry* found = rt_fetch(item->rtindex, query->rtable);
    return found->rtekind == kind ? found : nullptr;
  };
  const RangeTblEntry* relation = entry(0, RTE_RELATION);
  const RangeTblEntry* call = entry(1, RTE_FUNCTION);
  const bool fits =
      relation != nullptr && relation->tablesample == nullptr && call != nullptr &&
      list_length(call->functions) == 1 && !call->funcordinality &&
      is_call_of(linitial_node(RangeTblFunction, call->functions)->funcexpr, "changes");
  return fits ? relation->relid : InvalidOid;
}

void check_may_follow(Oid relation) {
  if (check_enable_rls(relation, InvalidOid, true) != RLS_ENABLED) return;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot follow the changes of %s under row-level security",
                 catalog::qualified_name(relation)),
          errdetail("A policy could show a row as it comes, and hide it as it leaves."),
          errhint("Follow it as a role that its policies do not apply to, such as its owner."));
}

}  // namespace weir::plan
