#include "plan/set_operations.h"

#include "pg/nodes.h"
#include "plan/level.h"
#include "plan/sources.h"

extern "C" {
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
}

namespace weir::plan {
namespace {

Expr* in_common_type(Expr* value, const SetOperationStmt* operation, int place) {
  const Oid type = list_nth_oid(operation->colTypes, place);
  Node* coerced = coerce_to_common_type(nullptr, pg::as(value), type, "UNION");
  return pg::as<Expr>(applyRelabelType(coerced, type, list_nth_int(operation->colTypmods, place),
                                       list_nth_oid(operation->colCollations, place),
                                       COERCE_IMPLICIT_CAST, -1, false));
}

}  // namespace

Operand* Operand::plan(Plan& plan, const Query* query, Node* operand) {
  check_stack_depth();
  Operand* result = pg::make(Operand(plan));
  if (IsA(operand, RangeTblRef)) {
    result->select_ =
        Level::plan(plan, rt_fetch(pg::as<RangeTblRef>(operand)->rtindex, query->rtable)->subquery);
    return result;
  }
  const auto* operation = result->operation_ = pg::as<SetOperationStmt>(operand);
  if (operation->op != SETOP_UNION || !operation->all) {
    refuse("UNION, INTERSECT or EXCEPT over a stream",
           "Make a continuous view of each side, and combine them in a plain view.");
  }
  result->union_ = pg::make<Union>();
  for (Node* part : {operation->larg, operation->rarg}) {
    result->operands_.push_back(Operand::plan(plan, query, part));
    result->union_->sides.push_back(end_branch(plan))->number = result->operands_.size() - 1;
  }
  plan.stages.push_back({result->union_});
  return result;
}

Expr* Operand::column(AttrNumber number) {
  if (select_ != nullptr) return select_->output(number);
  List* values = NIL;
  for (Operand* operand : operands_)
    values = lappend(values, in_common_type(operand->column(number), operation_, number - 1));
  return reference_to(*plan_, union_column(*plan_, *union_, values));
}

}  // namespace weir::plan
