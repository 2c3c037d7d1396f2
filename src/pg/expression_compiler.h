// Turns the server's expression trees into batch expressions: a kernel for each node that has one,
// and the server's own evaluation for each node that has not.
//
// In these trees a column of the batch is a PARAM_EXTERN Param. Unlike a Var it means the same at
// every depth of subquery.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/expression.h"
#include "pg/value_type.h"
#include "pg/workspace.h"

namespace weir::pg {

// Raises.
Expr* make_column_reference(int column, const ValueType& type);

// The column that a node refers to, or -1 if it is no such reference.
inline int referenced_column(const void* node) {
  const auto* param = static_cast<const Param*>(node);
  return IsA(node, Param) && param->paramkind == PARAM_EXTERN ? param->paramid - 1 : -1;
}

struct CompileContext {
  Workspace& workspace;

  // Compiles a node that cannot be taken apart and is, or holds, a SubLink.
  std::function<engine::ExpressionPtr(Expr*)> compile_subquery;

  // Receives the name of each function or kind of node that is left to the server.
  std::vector<std::string>& fallbacks;
};

// `expression` has been through eval_const_expressions() and fix_opfuncids(), and outlives the
// result. Throws, and so does the result.
//
// select() on an AND at the top stops at a null term, as WHERE and HAVING do. Where the server goes
// on to the next term, which may raise, as it does in an aggregate's FILTER, wrap it in IS TRUE.
engine::ExpressionPtr compile_expression(Expr* expression, const CompileContext& context);

}  // namespace weir::pg
