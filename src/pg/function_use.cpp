#include "pg/function_use.h"

#include <algorithm>
#include <vector>

#include "pg/compat.h"
#include "pg/nodes.h"

extern "C" {
#include "catalog/objectaccess.h"
#include "catalog/pg_type.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
}

namespace weir::pg {
namespace {

using engine::Arena;
using engine::Batch;
using engine::Selection;

// Raises.
void require_execute(Oid function) {
  const AclResult result = check_function_acl(function, GetUserId(), ACL_EXECUTE);
  if (result != ACLCHECK_OK) aclcheck_error(result, OBJECT_FUNCTION, get_func_name(function));
  InvokeFunctionExecuteHook(function);
}

// Raises. Those in a subquery are left to its own executor.
Array<Oid> functions_in(Expr* expression) {
  Array<Oid> functions;
  any_node(expression, [&](Node* node, Index depth) {
    const std::optional<FunctionUse> use = function_use(as<Expr>(node));
    if (use && depth == 0 && std::ranges::count(functions.span(), use->function) == 0) {
      functions.push_back(use->function);
    }
    return false;
  });
  return functions;
}

class ExecuteCheck final : public engine::Expression {
 public:
  ExecuteCheck(engine::ExpressionPtr checked, std::span<const Oid> functions, Workspace& workspace)
      : checked_(std::move(checked)),
        functions_(functions.begin(), functions.end()),
        workspace_(workspace) {}

  engine::Column evaluate(const Batch& batch, Selection rows, Arena& arena) override {
    check();
    return checked_->evaluate(batch, rows, arena);
  }

  Selection select(const Batch& batch, Selection rows, Arena& arena) override {
    check();
    return checked_->select(batch, rows, arena);
  }

 private:
  void check() {
    if (generation_ == workspace_.generation()) return;
    call_in(workspace_.executor(), [&] {
      for (const Oid function : functions_) require_execute(function);
    });
    generation_ = workspace_.generation();
  }

  engine::ExpressionPtr checked_;
  std::vector<Oid> functions_;
  Workspace& workspace_;
  std::uint64_t generation_ = 0;
};

}  // namespace

std::optional<FunctionUse> function_use(Expr* node) {
  if (IsA(node, FuncExpr)) {
    const auto* use = as<FuncExpr>(node);
    return FunctionUse{node, use->funcid, use->inputcollid, use->funcresulttype, use->args};
  }
  if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr)) {
    const auto* use = as<OpExpr>(node);
    const Oid result = IsA(node, OpExpr) ? use->opresulttype : BOOLOID;
    return FunctionUse{node, use->opfuncid, use->inputcollid, result, use->args};
  }
  if (IsA(node, ScalarArrayOpExpr)) {
    const auto* use = as<ScalarArrayOpExpr>(node);
    return FunctionUse{node, use->opfuncid, use->inputcollid, BOOLOID, use->args};
  }
  return std::nullopt;
}

engine::ExpressionPtr with_execute_check(engine::ExpressionPtr compiled, Expr* source,
                                         Workspace& workspace) {
  const Array<Oid> functions = call([&] { return functions_in(source); });
  if (functions.empty()) return compiled;
  return std::make_unique<ExecuteCheck>(std::move(compiled), functions.span(), workspace);
}

}  // namespace weir::pg
