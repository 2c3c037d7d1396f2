// An expression with a subquery over tables. The server evaluates it, a batch at a time.
#pragma once

#include "runtime/operator.h"

namespace weir::runtime {

engine::ExpressionPtr make_subquery(Expr* expression, Context& context);

}  // namespace weir::runtime
