#include "plan/conditions.h"

#include "pg/expression_compiler.h"
#include "pg/nodes.h"

extern "C" {
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::plan {
namespace {

bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }

}  // namespace

Bitmapset* relations_used_by(const void* expression) {
  Bitmapset* relations = nullptr;
  pg::any_node(expression, [&](Node* node, Index depth) {
    if (IsA(node, Var) && pg::as<Var>(node)->varlevelsup == depth) {
      relations = bms_add_member(relations, pg::as<Var>(node)->varno);
    }
    return false;
  });
  return relations;
}

std::optional<pg::KeyType> key_type_of(const Node* condition) {
  const auto* test = pg::as<OpExpr>(condition);
  if (!IsA(condition, OpExpr) || list_length(test->args) != 2 || !op_strict(test->opno))
    return std::nullopt;
  const Oid left = getBaseType(exprType(get_leftop(test)));
  const Oid right = getBaseType(exprType(get_rightop(test)));
  const bool integers =
      is_integer(left) && is_integer(right) &&
      get_op_opfamily_strategy(test->opno, INTEGER_BTREE_FAM_OID) == BTEqualStrategyNumber;
  const Oid type = integers && left != right ? INT8OID : left;
  const Oid equality = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
  if (!integers && (left != right || test->opno != equality || type == RECORDOID))
    return std::nullopt;
  return pg::KeyType{pg::value_type(type, -1, test->inputcollid), equality};
}

Node* equality_in_not_distinct(const Node* condition) {
  if (!is_notclause(condition) || !IsA(get_notclausearg(condition), DistinctExpr)) return nullptr;
  auto* test = makeNode(OpExpr);
  *test = *pg::as<DistinctExpr>(get_notclausearg(condition));
  test->xpr.type = T_OpExpr;
  return pg::as(test);
}

Expr* choice(Expr* condition, Expr* value, Expr* otherwise) {
  auto* when = makeNode(CaseWhen);
  when->expr = condition;
  when->result = value;
  auto* result = makeNode(CaseExpr);
  result->casetype = exprType(pg::as(value));
  result->casecollid = exprCollation(pg::as(value));
  result->args = list_make1(when);
  result->defresult = otherwise;
  return pg::as<Expr>(result);
}

Expr* is_true(Expr* filter) {
  auto* test = makeNode(BooleanTest);
  test->arg = filter;
  test->booltesttype = IS_TRUE;
  return pg::as<Expr>(test);
}

Expr* only_where(Expr* filter, Expr* value) {
  if (filter == nullptr || pg::referenced_column(value) >= 0) return value;
  const Node* node = pg::as(value);
  return choice(filter, value,
                pg::as<Expr>(makeNullConst(exprType(node), exprTypmod(node), exprCollation(node))));
}

}  // namespace weir::plan
