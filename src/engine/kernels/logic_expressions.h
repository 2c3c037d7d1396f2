// SQL's three-valued logic. AND and OR go from left to right, and give a term only the rows that
// the terms before it left undecided.
#pragma once

#include "engine/expression.h"

namespace weir::engine {

// A null decides nothing: the next term is still evaluated, and may raise.
ExpressionPtr make_and(Expressions terms);
ExpressionPtr make_or(Expressions terms);

// An AND whose select() acts as a WHERE clause does, and drops a row at its first null too.
ExpressionPtr make_filter(Expressions terms);

ExpressionPtr make_not(ExpressionPtr operand);

// IS NULL and IS NOT NULL, of any type.
ExpressionPtr make_null_test(ExpressionPtr operand, bool negated);

// IS TRUE or IS FALSE, and IS NOT TRUE or IS NOT FALSE.
ExpressionPtr make_truth_test(ExpressionPtr operand, bool truth, bool negated);

}  // namespace weir::engine
