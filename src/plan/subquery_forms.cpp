#include "plan/subquery_forms.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "catalog/schema.h"
#include "pg/compat.h"
#include "plan/conditions.h"
#include "plan/grouping.h"
#include "plan/level.h"
#include "plan/lookup.h"
#include "plan/partitioning.h"
#include "plan/query_parts.h"
#include "plan/sources.h"

extern "C" {
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "parser/parse_clause.h"
#include "rewrite/rewriteManip.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

WEIR_SQL_FUNCTION(weir_too_many_rows) {
  ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
          errmsg("more than one row returned by a subquery used as an expression"));
}

namespace weir::plan {
namespace {

struct Extremes {
  Oid type;
  Oid least;
  Oid greatest;
};

const Extremes* extremes_of(Oid type) {
  static constexpr auto kKnown = std::to_array<Extremes>({
      {INT2OID, F_MIN_INT2, F_MAX_INT2},
      {INT4OID, F_MIN_INT4, F_MAX_INT4},
      {INT8OID, F_MIN_INT8, F_MAX_INT8},
      {FLOAT4OID, F_MIN_FLOAT4, F_MAX_FLOAT4},
      {FLOAT8OID, F_MIN_FLOAT8, F_MAX_FLOAT8},
      {NUMERICOID, F_MIN_NUMERIC, F_MAX_NUMERIC},
      {TEXTOID, F_MIN_TEXT, F_MAX_TEXT},
      {BOOLOID, F_BOOL_AND, F_BOOL_OR},
      {DATEOID, F_MIN_DATE, F_MAX_DATE},
      {TIMESTAMPOID, F_MIN_TIMESTAMP, F_MAX_TIMESTAMP},
      {TIMESTAMPTZOID, F_MIN_TIMESTAMPTZ, F_MAX_TIMESTAMPTZ},
      {INTERVALOID, F_MIN_INTERVAL, F_MAX_INTERVAL},
      {ANYENUMOID, F_MIN_ANYENUM, F_MAX_ANYENUM},
  });
  const auto* found =
      std::ranges::find(kKnown, type_is_enum(type) ? ANYENUMOID : type, &Extremes::type);
  return found == kKnown.end() ? nullptr : found;
}

// Takes the columns out of a new query over the subquery, which is to aggregate them.
List* start_summary(Summary& summary, Query* subquery) {
  summary.query = select_over(subquery);
  summary.query->hasAggs = true;
  List* columns = values_of(summary.query);
  summary.query->targetList = NIL;
  return columns;
}

Expr* add_call(const Summary& summary, Aggref* call) {
  auto* column = makeNode(Param);
  column->paramkind = PARAM_SUBLINK;
  column->paramid = add_target(summary.query, pg::as<Expr>(call))->resno;
  column->paramtype = call->aggtype;
  column->paramtypmod = column->location = -1;
  column->paramcollid = call->aggcollid;
  return pg::as<Expr>(column);
}

Expr* relabeled(Expr* value, Oid type, const Expr* like) {
  const Node* model = pg::as(like);
  return pg::as<Expr>(applyRelabelType(pg::as(value), type, exprTypmod(model), exprCollation(model),
                                       COERCE_IMPLICIT_CAST, -1, false));
}

// Right if there is just one row, whichever have come and left.
Expr* some_value(const Summary& summary, Expr* column) {
  const Oid type = exprType(pg::as(column));
  if (type == RECORDOID) {
    refuse("a scalar subquery of type record over a stream", "Cast the row to a named type.");
  }
  Expr* base = relabeled(column, getBaseType(type), column);
  const Extremes* extremes = extremes_of(getBaseType(type));
  Expr* value = extremes != nullptr
                    ? add_call(summary, call_aggregate(extremes->least, base))
                    : from_text(add_call(summary, call_aggregate(F_MIN_TEXT, as_text(base))), base);
  return relabeled(value, type, column);
}

// A part of an expression above a grouping that only the grouping can compute.
bool is_of_group(const Query* query, Node* node, Index depth) {
  if (IsA(node, Var)) return pg::as<Var>(node)->varlevelsup == depth;
  if (IsA(node, Aggref)) return pg::as<Aggref>(node)->agglevelsup == depth;
  if (IsA(node, GroupingFunc)) return pg::as<GroupingFunc>(node)->agglevelsup == depth;
  return depth == 0 && !IsA(node, Const) &&
         std::ranges::any_of(pg::each<TargetEntry>(query->targetList), [&](TargetEntry* target) {
           return targetIsInSortList(target, InvalidOid, query->groupClause) &&
                  equal(target->expr, node);
         });
}

}  // namespace

Oid too_many_rows() {
  const Oid argument = INT8OID;
  return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("_too_many_rows"),
                         PointerGetDatum(buildoidvector(&argument, 1)),
                         ObjectIdGetDatum(catalog::internal_schema()));
}

Summary only_row(Query* subquery) {
  Summary summary;
  const List* columns = start_summary(summary, subquery);
  Expr* rows = add_call(summary, call_aggregate(F_COUNT_, nullptr));
  Expr* is_alone = any_of(list_make2(compare_bigint(rows, BTLessEqualStrategyNumber, 1),
                                     call_function(too_many_rows(), list_make1(rows))));
  for (Expr* column : pg::each<Expr>(columns)) {
    summary.values =
        lappend(summary.values, choice(is_alone, some_value(summary, column), null_like(column)));
  }
  return summary;
}

Summary as_array(Query* subquery) {
  for (TargetEntry* target : pg::each<TargetEntry>(subquery->targetList)) target->resjunk = false;
  Summary summary;
  const std::span<Expr*> columns = pg::each<Expr>(start_summary(summary, subquery));
  const Oid element = exprType(pg::as(columns[0]));
  Aggref* call = call_aggregate(
      type_is_array(element) ? F_ARRAY_AGG_ANYARRAY : F_ARRAY_AGG_ANYNONARRAY, columns[0]);
  call->aggtype = get_promoted_array_type(element);
  call->aggorder = subquery->sortClause;
  call->args = NIL;
  for (const TargetEntry* target : pg::each<TargetEntry>(subquery->targetList)) {
    TargetEntry* argument =
        makeTargetEntry(columns[target->resno - 1], target->resno, nullptr, target->resno > 1);
    argument->ressortgroupref = target->ressortgroupref;
    call->args = lappend(call->args, argument);
  }
  if (!has_limit(subquery) && !subquery->hasDistinctOn) subquery->sortClause = NIL;
  Const* empty = makeConst(call->aggtype, -1, call->aggcollid, -1,
                           PointerGetDatum(construct_empty_array(get_element_type(call->aggtype))),
                           false, false);
  summary.values = list_make1(coalesce(add_call(summary, call), pg::as<Expr>(empty)));
  return summary;
}

Summary by_extreme(Query* subquery, const Expr* test) {
  const auto* call = pg::as<OpExpr>(test);
  if (!IsA(test, OpExpr) || call->opno >= FirstGenbkiObjectId) return {};
  const std::string_view name = get_opname(call->opno);
  const bool is_less = name == "<" || name == "<=";
  Node* right = get_rightop(call);
  const Extremes* extremes = extremes_of(exprType(right));
  if ((!is_less && name != ">" && name != ">=") || extremes == nullptr ||
      exprCollation(right) != call->inputcollid) {
    return {};
  }
  Summary summary;
  Expr* column = with_columns(right, start_summary(summary, subquery));
  OpExpr* comparison = pg::copy(call);
  lsecond(comparison->args) =
      add_call(summary, call_aggregate(is_less ? extremes->greatest : extremes->least, column));
  // It is null itself if there are no rows.
  Expr* has_null = add_call(summary, call_aggregate(F_BOOL_OR, test_null(column)));
  Expr* unknown = make_andclause(list_make2(has_null, null_like(has_null)));
  summary.values = list_make1(make_andclause(
      list_make2(test_null(has_null, IS_NOT_NULL), any_of(list_make2(comparison, unknown)))));
  return summary;
}

Expr* with_columns(const void* expression, const List* values) {
  return pg::replace_nodes(pg::as<Expr>(expression), [&](Node* node, Index) -> Node* {
    if (IsA(node, SubLink)) return pg::copy(node);  // its Params are its own
    const auto* column = pg::as<Param>(node);
    if (!IsA(node, Param) || column->paramkind != PARAM_SUBLINK) return nullptr;
    return pg::copy(pg::each<Node>(values)[column->paramid - 1]);
  });
}

Expr* or_over_nothing(Expr* value, const Aggref* call, Expr* has_rows) {
  const Oid function = call->aggfnoid;
  if (function == F_COUNT_ || function == F_COUNT_ANY || function == F_REGR_COUNT)
    return coalesce(value, bigint(0));
  if (function < FirstGenbkiObjectId && call->aggkind != AGGKIND_HYPOTHETICAL) return value;

  // Only the server can tell.
  Aggref* bare = pg::copy(call);
  bare->aggfilter = nullptr;
  for (TargetEntry* argument : pg::each<TargetEntry>(bare->args))
    argument->expr = null_like(argument->expr);
  Query* nothing = select_from(nullptr, nullptr);
  nothing->hasAggs = true;
  add_target(nothing, pg::as<Expr>(bare));
  add_condition(nothing, truth(false));
  return choice(has_rows, value, sublink(EXPR_SUBLINK, nothing));
}

Query* with_grouping_below(Query* query) {
  if (!is_grouped(query) || inputs_in(list_make2(query->targetList, query->havingQual)) == NIL)
    return query;
  Query* outer = pg::copy(query);
  outer->targetList = pg::as<List>(pg::in_base_columns(query, pg::as(outer->targetList)));
  Query* inner = select_from(query, pg::as(query->jointree));
  inner->jointree = pg::each<FromExpr>(inner->jointree->fromlist)[0];
  inner->hasAggs = true;
  inner->groupClause = std::exchange(outer->groupClause, NIL);
  inner->groupingSets = std::exchange(outer->groupingSets, NIL);
  inner->groupDistinct = query->groupDistinct;
  for (TargetEntry* target : pg::each<TargetEntry>(outer->targetList)) {
    if (targetIsInSortList(target, InvalidOid, inner->groupClause))
      add_target(inner, target->expr)->ressortgroupref = target->ressortgroupref;
  }
  const auto above = [&](Node* node, Index depth) -> Var* {
    if (!is_of_group(inner, node, depth)) return nullptr;
    Node* part = pg::copy(node);
    if (depth > 0) IncrementVarSublevelsUp(part, -static_cast<int>(depth), depth);
    Var* column = makeVarFromTargetEntry(1, target_for(inner, pg::as<Expr>(part)));
    column->varlevelsup = depth;
    return column;
  };
  outer->targetList = pg::replace_nodes(outer->targetList, above);
  outer->jointree = makeFromExpr(list_make1(reference_to_entry(1)), nullptr);
  Node* having = pg::in_base_columns(query, std::exchange(outer->havingQual, nullptr));
  for (Expr* condition : pg::each<Expr>(conjuncts_of(having))) {
    if (inputs_in(condition) != NIL) {
      add_condition(outer, pg::replace_nodes(condition, above));
    } else {
      inner->havingQual = make_and_qual(inner->havingQual, pg::as(condition));
    }
  }
  if (inputs_in(list_make2(outer->targetList, outer->jointree->quals)) == NIL) return query;
  outer->hasAggs = false;
  outer->rtable = list_make1(subquery_entry(inner));
  return outer;
}

}  // namespace weir::plan
