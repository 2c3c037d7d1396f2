#include "plan/query_parts.h"

#include <algorithm>

#include "plan/lookup.h"

extern "C" {
#include "catalog/pg_aggregate.h"
#include "catalog/pg_collation_d.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
}

namespace weir::plan {
namespace {

Expr* through_text(Expr* value, Oid type, Oid collation) {
  auto* cast = makeNode(CoerceViaIO);
  cast->arg = value;
  cast->resulttype = type;
  cast->resultcollid = collation;
  cast->coerceformat = COERCE_EXPLICIT_CAST;
  cast->location = -1;
  return pg::as<Expr>(cast);
}

}  // namespace

Expr* truth(bool value) { return pg::as<Expr>(makeBoolConst(value, false)); }

Expr* bigint(int64 value) {
  return pg::as<Expr>(
      makeConst(INT8OID, -1, InvalidOid, sizeof value, Int64GetDatum(value), false, true));
}

Expr* null_like(const Expr* value) {
  const Node* node = pg::as(value);
  return pg::as<Expr>(makeNullConst(exprType(node), exprTypmod(node), exprCollation(node)));
}

Expr* call_function(Oid function, List* arguments) {
  return pg::as<Expr>(makeFuncExpr(function, get_func_rettype(function), arguments, InvalidOid,
                                   InvalidOid, COERCE_EXPLICIT_CALL));
}

Aggref* call_aggregate(Oid function, Expr* argument) {
  auto* call = makeNode(Aggref);
  call->aggfnoid = function;
  call->aggtype = get_func_rettype(function);
  call->aggkind = AGGKIND_NORMAL;
  call->aggstar = argument == nullptr;
  call->aggno = call->aggtransno = call->location = -1;
  if (argument == nullptr) return call;
  const Oid type = exprType(pg::as(argument));
  if (IsPolymorphicType(call->aggtype)) call->aggtype = type;
  call->aggargtypes = list_make1_oid(type);
  call->args = list_make1(makeTargetEntry(argument, 1, nullptr, false));
  call->inputcollid = exprCollation(pg::as(argument));
  if (type_is_collatable(call->aggtype)) call->aggcollid = call->inputcollid;
  return call;
}

Expr* negation(Expr* condition) {
  return is_notclause(condition) ? get_notclausearg(condition) : make_notclause(condition);
}

Expr* test_null(Expr* value, NullTestType test) {
  auto* result = makeNode(NullTest);
  result->arg = value;
  result->nulltesttype = test;
  result->location = -1;
  return pg::as<Expr>(result);
}

Expr* test_truth(Expr* condition, BoolTestType test) {
  auto* result = makeNode(BooleanTest);
  result->arg = condition;
  result->booltesttype = test;
  result->location = -1;
  return pg::as<Expr>(result);
}

Expr* any_of(List* conditions) {
  return list_length(conditions) == 1 ? pg::each<Expr>(conditions)[0] : make_orclause(conditions);
}

Expr* coalesce(Expr* value, Expr* otherwise) {
  auto* result = makeNode(CoalesceExpr);
  result->coalescetype = exprType(pg::as(value));
  result->coalescecollid = exprCollation(pg::as(value));
  result->args = list_make2(value, otherwise);
  result->location = -1;
  return pg::as<Expr>(result);
}

Expr* row_of(List* values, List* names) {
  auto* row = makeNode(RowExpr);
  row->args = values;
  row->row_typeid = RECORDOID;
  row->row_format = COERCE_IMPLICIT_CAST;
  row->colnames = names;
  row->location = -1;
  return pg::as<Expr>(row);
}

Expr* sublink(SubLinkType type, Query* subquery) {
  auto* link = makeNode(SubLink);
  link->subLinkType = type;
  link->subselect = pg::as(subquery);
  link->location = -1;
  return pg::as<Expr>(link);
}

Expr* compare_bigint(Expr* value, int16 strategy, int64 constant) {
  Expr* test = make_opclause(get_opfamily_member(INTEGER_BTREE_FAM_OID, INT8OID, INT8OID, strategy),
                             BOOLOID, false, value, bigint(constant), InvalidOid, InvalidOid);
  set_opfuncid(pg::as<OpExpr>(test));
  return test;
}

Expr* equality(Expr* left, Expr* right) {
  Expr* test = make_opclause(grouping_clause(exprType(pg::as(left)))->eqop, BOOLOID, false, left,
                             right, InvalidOid, exprCollation(pg::as(left)));
  set_opfuncid(pg::as<OpExpr>(test));
  return test;
}

Expr* as_text(Expr* value) { return through_text(value, TEXTOID, C_COLLATION_OID); }

Expr* from_text(Expr* text, const Expr* like) {
  return through_text(text, exprType(pg::as(like)), exprCollation(pg::as(like)));
}

SortGroupClause* grouping_clause(Oid type) {
  auto* clause = makeNode(SortGroupClause);
  get_sort_group_operators(type, false, true, false, &clause->sortop, &clause->eqop, nullptr,
                           &clause->hashable);
  return clause;
}

List* values_of(const Query* query) {
  List* values = NIL;
  for (const TargetEntry* target : pg::each<TargetEntry>(query->targetList)) {
    if (!target->resjunk) values = lappend(values, target->expr);
  }
  return values;
}

TargetEntry* add_target(Query* query, Expr* value) {
  TargetEntry* target =
      makeTargetEntry(pg::copy(value), static_cast<AttrNumber>(list_length(query->targetList) + 1),
                      pstrdup("value"), false);
  query->targetList = lappend(query->targetList, target);
  return target;
}

TargetEntry* target_for(Query* query, Expr* value) {
  for (TargetEntry* target : pg::each<TargetEntry>(query->targetList)) {
    if (equal(target->expr, value)) return target;
  }
  return add_target(query, value);
}

SortGroupClause* clause_for(Query* query, TargetEntry* target) {
  SortGroupClause* clause = grouping_clause(exprType(pg::as(target->expr)));
  clause->tleSortGroupRef = assignSortGroupRef(target, query->targetList);
  return clause;
}

void add_condition(Query* query, Expr* condition) {
  query->jointree->quals = make_and_qual(query->jointree->quals, pg::as(condition));
}

TargetEntry* add_row_number(Query* query, WindowClause* window, Oid function) {
  window->winref = 1;
  window->frameOptions = FRAMEOPTION_DEFAULTS;
  query->windowClause = list_make1(window);
  query->hasWindowFuncs = true;
  auto* place = makeNode(WindowFunc);
  place->winfnoid = function;
  place->wintype = INT8OID;
  place->winref = window->winref;
  place->location = -1;
  return add_target(query, pg::as<Expr>(place));
}

RangeTblEntry* unused_entry() {
  auto* unused = makeNode(RangeTblEntry);
  unused->rtekind = RTE_RESULT;
  unused->eref = makeAlias("unused", NIL);
  return unused;
}

RangeTblEntry* subquery_entry(Query* subquery) {
  auto* entry = makeNode(RangeTblEntry);
  entry->rtekind = RTE_SUBQUERY;
  entry->subquery = subquery;
  entry->inFromCl = true;
  entry->eref = makeAlias("subquery", NIL);
  for (const TargetEntry* target : pg::each<TargetEntry>(subquery->targetList)) {
    if (target->resjunk) continue;
    entry->eref->colnames = lappend(entry->eref->colnames, makeString(pstrdup("value")));
  }
  return entry;
}

Node* reference_to_entry(int index) {
  auto* reference = makeNode(RangeTblRef);
  reference->rtindex = index;
  return pg::as(reference);
}

Query* select_over(Query* subquery) {
  IncrementVarSublevelsUp(pg::as(subquery), 1, 1);
  Query* query = select_from(nullptr, nullptr);
  query->rtable = list_make1(subquery_entry(subquery));
  query->jointree->fromlist = list_make1(reference_to_entry(1));
  for (TargetEntry* target : pg::each<TargetEntry>(subquery->targetList)) {
    if (!target->resjunk) add_target(query, pg::as<Expr>(makeVarFromTargetEntry(1, target)));
  }
  return query;
}

}  // namespace weir::plan
