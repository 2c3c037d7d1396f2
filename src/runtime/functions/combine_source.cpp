#include "runtime/functions/combine_source.h"

#include <algorithm>
#include <bit>

#include "catalog/schema.h"
#include "catalog/view.h"
#include "pg/nodes.h"
#include "plan/grouping.h"
#include "runtime/functions/combiner.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace weir::runtime {
namespace {

constexpr const char* kColumnName = "weir$parts";

[[noreturn]] void refuse_argument() {
  refuse_combine("anything but a column of a continuous view",
                 "Name the column itself, and apply casts and functions to the result.");
}

[[noreturn]] void refuse_subquery(const char* clause) {
  refuse_combine(psprintf("a column that has passed through %s", clause),
                 "Call it in the query that reads the continuous view.");
}

// Another column of the Var's relation, which the same outer joins make null.
Expr* bytea_beside(const Var* var, int number) {
  Var* column = pg::copy(var);
  column->varnosyn = column->varno;
  column->varattnosyn = column->varattno = static_cast<AttrNumber>(number);
  column->vartype = BYTEAOID;
  column->vartypmod = -1;
  column->varcollid = InvalidOid;
  return pg::as<Expr>(column);
}

CombineSource from_table(const Var* var, Oid table) {
  const Oid view = catalog::is_internal(table) ? catalog::user_of_storage(table) : InvalidOid;
  if (!OidIsValid(view) || !catalog::is_continuous_view(view) ||
      table != catalog::internal_relation(catalog::view_options(view).storage)) {
    refuse_combine(psprintf("a column of \"%s\"", get_rel_name(table)),
                   "Only a continuous view keeps partial states. Use a plain aggregate.");
  }
  const plan::Plan* plan = plan::outline_of(view);
  Const* call = make_call({view, combinable_call(*plan, var->varattno - 1)});
  Expr* state = bytea_beside(var, plan::make_layout(*plan)->result.state_column + 1);
  return {call, pg::as<Expr>(makeFuncExpr(catalog::internal_function("_parts"), BYTEAOID,
                                          list_make2(call, state), InvalidOid, InvalidOid,
                                          COERCE_EXPLICIT_CALL))};
}

// Returns the number of the new column. A whole row would show it, and no longer fit its type.
int widen_entry(const Query* query, int index) {
  if (pg::any_node(query, [&](Node* node, Index depth) {
        const auto* var = pg::as<Var>(node);
        return IsA(node, Var) && var->varno == index && var->varattno == 0 &&
               var->varlevelsup + 1 == depth;
      })) {
    refuse_combine("a relation that is also read as a whole row", "Name its columns instead.");
  }
  RangeTblEntry* entry = rt_fetch(index, query->rtable);
  if (entry->rtekind == RTE_CTE) {
    entry->coltypes = lappend_oid(list_copy(entry->coltypes), BYTEAOID);
    entry->coltypmods = lappend_int(list_copy(entry->coltypmods), -1);
    entry->colcollations = lappend_oid(list_copy(entry->colcollations), InvalidOid);
  }
  entry->eref = pg::copy(entry->eref);
  entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup(kColumnName)));
  return list_length(entry->eref->colnames);
}

CombineSource widen_query(const QueryScope& scope, AttrNumber column);

CombineSource from_subquery(const Var* var, const QueryScope& scope) {
  Query* subquery = rt_fetch(var->varno, scope.query->rtable)->subquery;
  Const* call = widen_query({subquery, &scope}, var->varattno).call;
  return {call, bytea_beside(var, widen_entry(scope.query, var->varno))};
}

const QueryScope& scope_above(const QueryScope& scope, Index levels) {
  return levels == 0 ? scope : scope_above(*scope.outer, levels - 1);
}

CombineSource from_cte(const Var* var, const QueryScope& scope) {
  const RangeTblEntry* entry = rt_fetch(var->varno, scope.query->rtable);
  const QueryScope& owner = scope_above(scope, entry->ctelevelsup);
  Const* call = nullptr;
  for (const CommonTableExpr* cte : pg::each<CommonTableExpr>(owner.query->cteList)) {
    if (strcmp(cte->ctename, entry->ctename) != 0) continue;
    if (cte->cterecursive) refuse_subquery("a recursive CTE");
    call = widen_query({pg::as<Query>(cte->ctequery), &owner}, var->varattno).call;
  }
  pg::any_node(owner.query, [&](Node* node, Index depth) {
    if (!IsA(node, Query)) return false;
    const auto* query = pg::as<Query>(node);
    for (int index = 1; const RangeTblEntry* other : pg::each<RangeTblEntry>(query->rtable)) {
      if (other->rtekind == RTE_CTE && other->ctelevelsup == depth &&
          strcmp(other->ctename, entry->ctename) == 0) {
        widen_entry(query, index);
      }
      ++index;
    }
    return false;
  });
  return {call, bytea_beside(var, list_length(entry->eref->colnames))};
}

CombineSource from_union(Node* node, const QueryScope& scope, AttrNumber column) {
  check_stack_depth();
  if (IsA(node, RangeTblRef)) {
    const int index = pg::as<RangeTblRef>(node)->rtindex;
    return from_subquery(makeVar(index, column, BYTEAOID, -1, InvalidOid, 0), scope);
  }
  auto* operation = pg::as<SetOperationStmt>(node);
  if (operation->op != SETOP_UNION || !operation->all)
    refuse_subquery("UNION, INTERSECT or EXCEPT");
  const CombineSource left = from_union(operation->larg, scope, column);
  if (!equal(left.call, from_union(operation->rarg, scope, column).call))
    refuse_subquery("a UNION ALL of different aggregates");
  operation->colTypes = lappend_oid(operation->colTypes, BYTEAOID);
  operation->colTypmods = lappend_int(operation->colTypmods, -1);
  operation->colCollations = lappend_oid(operation->colCollations, InvalidOid);
  return left;
}

// Adds the parts of one of a query's columns after the last of them.
CombineSource widen_query(const QueryScope& scope, AttrNumber column) {
  check_stack_depth();
  Query* query = scope.query;
  if (query->commandType != CMD_SELECT) refuse_subquery("RETURNING");
  if (query->rowMarks != NIL) refuse_subquery("FOR UPDATE or FOR SHARE");
  if (query->distinctClause != NIL && !query->hasDistinctOn) refuse_subquery("DISTINCT");
  const CombineSource source =
      query->setOperations != nullptr
          ? from_union(query->setOperations, scope, column)
          : find_combine_source(get_tle_by_resno(query->targetList, column)->expr, scope,
                                plan::is_grouped(query));
  const auto shown =
      std::ranges::count(pg::each<TargetEntry>(query->targetList), false, &TargetEntry::resjunk);
  query->targetList =
      list_insert_nth(query->targetList, static_cast<int>(shown),
                      makeTargetEntry(source.parts, 0, pstrdup(kColumnName), false));
  for (AttrNumber number = 0; TargetEntry * target : pg::each<TargetEntry>(query->targetList))
    target->resno = ++number;
  return source;
}

}  // namespace

Const* make_call(CallId id) {
  const Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("_call"),
                                   ObjectIdGetDatum(catalog::internal_schema()));
  return makeConst(type, -1, InvalidOid, sizeof id, std::bit_cast<Datum>(id), false, true);
}

CombineSource find_combine_source(Expr* argument, const QueryScope& scope, bool is_grouped) {
  if (const auto* inner = pg::as<FuncExpr>(argument);
      IsA(argument, FuncExpr) && inner->funcid == catalog::internal_function("_combined")) {
    auto* call = pg::as<Const>(linitial(inner->args));
    if (!IsA(call, Const) || call->constisnull) refuse_argument();
    return {call, pg::copy(pg::as<Expr>(lsecond(inner->args)))};
  }
  const auto* var = pg::as<Var>(argument);
  if (!IsA(argument, Var) || var->varattno <= 0) refuse_argument();
  if (is_grouped) refuse_subquery("GROUP BY");
  const QueryScope& home = scope_above(scope, var->varlevelsup);
  const RangeTblEntry* entry = rt_fetch(var->varno, home.query->rtable);
  if (entry->rtekind == RTE_RELATION) return from_table(var, entry->relid);
  if (entry->rtekind == RTE_SUBQUERY) return from_subquery(var, home);
  if (entry->rtekind == RTE_CTE) return from_cte(var, home);
  refuse_argument();
}

}  // namespace weir::runtime
