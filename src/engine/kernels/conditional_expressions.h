// CASE and COALESCE. Each branch is evaluated only for the rows that reach it.
#pragma once

#include "engine/expression.h"

namespace weir::engine {

struct CaseBranch {
  ExpressionPtr condition;
  ExpressionPtr result;
};

// `operand` is absent unless this is `CASE operand WHEN ...`. It is evaluated once, and the
// conditions see it as one more column at the end of the batch.
ExpressionPtr make_case(ExpressionPtr operand, std::vector<CaseBranch> branches,
                        ExpressionPtr otherwise);

// Within a condition, the operand of the nearest CASE that has one.
ExpressionPtr make_case_operand();

// There is at least one choice.
ExpressionPtr make_coalesce(Expressions choices);

}  // namespace weir::engine
