#include "pg/fallback.h"

#include <vector>

#include "pg/expression_compiler.h"
#include "pg/interpreted_nodes.h"
#include "pg/nodes.h"
#include "pg/value_type.h"

extern "C" {
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
}

namespace weir::pg {
namespace {

using engine::Row;
using Arguments = std::span<const engine::Argument>;

// A function may ask whether an argument is the same on every call, and cache it if so. The server
// says yes for a bare PARAM_EXTERN, so a column has to be disguised. Raises.
Expr* as_variable(Expr* reference) {
  const auto* param = as<Param>(reference);
  return as<Expr>(makeRelabelType(reference, param->paramtype, param->paramtypmod,
                                  param->paramcollid, COERCE_IMPLICIT_CAST));
}

class RowByRow : public engine::Function {
 public:
  RowByRow(Oid result_type, Workspace& workspace)
      : result_type_(call([&] { return value_type(result_type); })), workspace_(workspace) {}

  engine::Column apply(const engine::Call& input) final {
    auto* values = input.arena.allocate<engine::Word>(input.batch_rows);
    if (input.rows.empty()) return {values};
    auto* nulls = input.arena.filled<std::uint8_t>(input.batch_rows, 0);
    bool any_null = false;
    call_in(workspace_.executor(), [&] {
      if (generation_ != workspace_.generation()) {
        prepare(workspace_);
        generation_ = workspace_.generation();
      }
      MemoryContextSwitchTo(workspace_.scratch());
      for (const Row row : input.rows) {
        CHECK_FOR_INTERRUPTS();
        const NullableDatum result = compute(input.arguments, row);
        values[row] = result.isnull ? 0 : import_value(result_type_, result.value, input.arena);
        nulls[row] = result.isnull ? 1 : 0;
        any_null = any_null || result.isnull;
        MemoryContextReset(workspace_.scratch());
      }
    });
    return {values, any_null ? nulls : nullptr};
  }

 private:
  // Both raise. They run in the workspace's executor and scratch contexts, respectively.
  virtual void prepare(const Workspace& workspace) = 0;
  virtual NullableDatum compute(Arguments arguments, Row row) = 0;

  ValueType result_type_;
  Workspace& workspace_;
  std::uint64_t generation_ = 0;
};

class ServerCall final : public RowByRow {
 public:
  ServerCall(const FunctionUse& use, Workspace& workspace)
      : RowByRow(use.result_type, workspace), use_(use) {}

 private:
  void prepare(const Workspace& /*workspace*/) override {
    auto* function = make<FmgrInfo>();
    fmgr_info(use_.function, function);
    function->fn_expr = as(replace_nodes(use_.node, [&](Node* node, Index /*depth*/) -> Expr* {
      if (node == as(use_.node) || IsA(node, List)) return nullptr;
      return referenced_column(node) < 0 ? as<Expr>(node) : as_variable(as<Expr>(node));
    }));
    const auto count = static_cast<short>(list_length(use_.arguments));
    frame_ = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(count)));
    InitFunctionCallInfoData(*frame_, function, count, use_.collation, nullptr, nullptr);
  }

  NullableDatum compute(Arguments arguments, Row row) override {
    NullableDatum* slot = frame_->args;
    for (const engine::Argument& argument : arguments) {
      const bool is_null = argument.is_null(row);
      if (is_null && frame_->flinfo->fn_strict) return {0, true};
      *slot++ = {is_null ? 0 : argument.value(row), is_null};
    }
    frame_->isnull = false;
    if (pgstat_track_functions <= frame_->flinfo->fn_stats) {
      const Datum value = FunctionCallInvoke(frame_);
      return {value, frame_->isnull};
    }
    PgStat_FunctionCallUsage usage;
    pgstat_init_function_usage(frame_, &usage);
    const Datum value = FunctionCallInvoke(frame_);
    pgstat_end_function_usage(&usage, true);
    return {value, frame_->isnull};
  }

  FunctionUse use_;
  FunctionCallInfo frame_ = nullptr;
};

class Interpreter final : public RowByRow {
 public:
  Interpreter(Expr* node, std::span<Expr* const> inputs, Workspace& workspace)
      : RowByRow(call([&] { return exprType(as(node)); }), workspace),
        node_(node),
        inputs_(inputs.begin(), inputs.end()) {}

 private:
  void prepare(const Workspace& workspace) override {
    ParamListInfo parameters = makeParamList(static_cast<int>(inputs_.size()));
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      parameters->params[i] = {0, true, 0, exprType(as(inputs_[i]))};
    }
    context_ = makeNode(ExprContext);
    context_->ecxt_per_query_memory = workspace.executor();
    context_->ecxt_per_tuple_memory = workspace.scratch();
    context_->ecxt_param_list_info = parameters;

    Expr* rewritten = replace_nodes(node_, [&](Node* node, Index /*depth*/) -> Expr* {
      const int input = find_input(inputs_, node);
      if (input < 0) return nullptr;
      return as_variable(make_column_reference(
          input,
          {.type = exprType(node), .typmod = exprTypmod(node), .collation = exprCollation(node)}));
    });
    state_ = ExecInitExpr(rewritten, nullptr);
  }

  NullableDatum compute(Arguments arguments, Row row) override {
    ParamExternData* parameter = context_->ecxt_param_list_info->params;
    for (const engine::Argument& argument : arguments) {
      parameter->isnull = argument.is_null(row);
      parameter->value = parameter->isnull ? 0 : argument.value(row);
      ++parameter;
    }
    bool is_null = false;
    const Datum value = ExecEvalExpr(state_, context_, &is_null);
    return {value, is_null};
  }

  Expr* node_;
  std::vector<Expr*> inputs_;
  ExprContext* context_ = nullptr;
  ExprState* state_ = nullptr;
};

}  // namespace

engine::FunctionPtr make_server_call(const FunctionUse& use, Workspace& workspace) {
  return std::make_unique<ServerCall>(use, workspace);
}

engine::FunctionPtr make_interpreter(Expr* node, std::span<Expr* const> inputs,
                                     Workspace& workspace) {
  return std::make_unique<Interpreter>(node, inputs, workspace);
}

}  // namespace weir::pg
