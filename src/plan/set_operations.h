// UNION and its kin, in the first pass.
#pragma once

#include "plan/branches.h"

namespace weir::plan {

class Level;

// A set operation, or one of the SELECTs in it.
class Operand {
 public:
  static Operand* plan(Plan& plan, const Query* query, Node* operand);

  Expr* column(AttrNumber number);

 private:
  explicit Operand(Plan& plan) : plan_(&plan) {}

  Plan* plan_;
  Level* select_ = nullptr;
  const SetOperationStmt* operation_ = nullptr;
  Union* union_ = nullptr;
  pg::Array<Operand*> operands_;
};

}  // namespace weir::plan
