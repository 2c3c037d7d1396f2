#include "plan/semi_join.h"

#include "pg/compat.h"
#include "pg/nodes.h"
#include "plan/grouping.h"
#include "plan/level.h"
#include "plan/lookup.h"
#include "plan/preference_call.h"

extern "C" {
#include "nodes/makefuncs.h"
#include "rewrite/rewriteManip.h"
}

namespace weir::plan {
namespace {

// Whether it has a row exactly if its FROM and WHERE do.
bool is_plain_select(const Query* query) {
  return !is_grouped(query) && query->setOperations == nullptr && !query->hasTargetSRFs &&
         query->limitCount == nullptr && query->limitOffset == nullptr && query->cteList == NIL &&
         query->rowMarks == NIL && preference_in(query) == nullptr;
}

Lookup* lookup_of_exists(Query* subquery) {
  if (!is_plain_select(subquery)) return nullptr;
  auto* lookup = pg::make<Lookup>();
  lookup->conditions = conjuncts_of(pg::in_base_columns(subquery, subquery->jointree->quals));
  lookup->from = select_from(subquery, pg::as(makeFromExpr(subquery->jointree->fromlist, nullptr)));
  return lookup;
}

Lookup* lookup_of_in(Query* subquery, Node* test) {
  if (checkExprHasSubLink(test)) return nullptr;
  auto* lookup = pg::make<Lookup>();
  lookup->from = select_from_subquery(subquery, "subquery", false);
  lookup->conditions = conjuncts_of(pg::replace_nodes(test, [](Node* node, Index) -> Var* {
    const auto* value = pg::as<Param>(node);
    if (!IsA(node, Param) || value->paramkind != PARAM_SUBLINK) return nullptr;
    return makeVar(1, static_cast<AttrNumber>(value->paramid), value->paramtype, value->paramtypmod,
                   value->paramcollid, 0);
  }));
  return lookup;
}

}  // namespace

Lookup* as_semi_join(Plan& plan, Expr* condition) {
  const bool anti = is_notclause(condition);
  const auto* link = pg::as<SubLink>(anti ? get_notclausearg(condition) : condition);
  if (!IsA(link, SubLink)) return nullptr;
  Query* subquery = pg::copy(pg::as<Query>(link->subselect));
  Lookup* lookup = nullptr;
  if (link->subLinkType == EXISTS_SUBLINK) lookup = lookup_of_exists(subquery);
  // NOT IN is no anti join: a null on either side makes it null.
  if (link->subLinkType == ANY_SUBLINK && !anti) lookup = lookup_of_in(subquery, link->testexpr);
  if (lookup == nullptr) return nullptr;
  lookup->anti = anti;
  choose_hash_keys(plan, *lookup);
  return lookup->keys.empty() || lookup->residual != nullptr ? nullptr : lookup;
}

}  // namespace weir::plan
