// The functions that an expression calls, and the right to call them.
#pragma once

#include <optional>

#include "engine/expression.h"
#include "pg/workspace.h"

namespace weir::pg {

// What the nodes that call one function have in common.
struct FunctionUse {
  Expr* node;
  Oid function;
  Oid collation;
  Oid result_type;  // of the function, which for NULLIF is not that of the node
  List* arguments;
};

// For a FuncExpr, OpExpr, DistinctExpr, NullIfExpr or ScalarArrayOpExpr.
std::optional<FunctionUse> function_use(Expr* node);

// Makes `compiled` require EXECUTE on every function in `source`, once in each generation of the
// workspace. As in the executor, that includes those that no row reaches. Throws.
engine::ExpressionPtr with_execute_check(engine::ExpressionPtr compiled, Expr* source,
                                         Workspace& workspace);

}  // namespace weir::pg
