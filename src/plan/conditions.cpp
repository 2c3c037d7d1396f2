#include "plan/conditions.h"

#include "pg/expression_compiler.h"
#include "pg/nodes.h"

extern "C" {
#include "nodes/makefuncs.h"
}

namespace weir::plan {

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
