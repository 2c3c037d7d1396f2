#include "pg/expression_compiler.h"

#include <algorithm>

#include "engine/kernels/comparison_functions.h"
#include "engine/kernels/conditional_expressions.h"
#include "engine/kernels/logic_expressions.h"
#include "engine/kernels/once_per_value.h"
#include "pg/constants.h"
#include "pg/fallback.h"
#include "pg/function_use.h"
#include "pg/interpreted_nodes.h"
#include "pg/kernel_catalog.h"
#include "pg/models/predictor.h"
#include "pg/nodes.h"
#include "pg/unary_catalog.h"

extern "C" {
#include "catalog/pg_proc.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::pg {
namespace {

using engine::ExpressionPtr;
using engine::Expressions;
using engine::FunctionPtr;
using engine::Signature;

std::optional<Signature> signature_of(const FunctionUse& use) {
  return call([&] { return kernel_signature(use.function, use.collation); });
}

// Whether a function leaves its argument's word as it is.
bool is_identity(const Signature& signature) {
  return signature.operation == engine::Operation::kCast &&
         (signature.left == signature.result ||
          (is_integer(signature.result) && signature.left < signature.result));
}

// A comparison of words is cheaper than the lookup in a dictionary that would spare it.
FunctionPtr for_type(engine::Scalar type, FunctionPtr function) {
  if (is_integer(type) || is_float(type)) return function;
  return engine::once_per_value(std::move(function));
}

FunctionPtr kernel_function(const Signature& signature, FunctionPtr exact = nullptr) {
  const std::optional<engine::Kernel> kernel = engine::find_kernel(signature);
  if (!kernel) throw std::logic_error("the catalog names a kernel that the engine lacks");
  return for_type(signature.left, engine::make_kernel_function(*kernel, std::move(exact)));
}

class Compiler {
 public:
  explicit Compiler(const CompileContext& context) : context_(context) {}

  ExpressionPtr compile(Expr* node) {
    call([] { check_stack_depth(); });
    ExpressionPtr compiled = take_apart(node);
    return compiled ? std::move(compiled) : interpret(node);
  }

  Expressions compile_all(std::span<Expr* const> nodes) {
    Expressions compiled;
    for (Expr* node : nodes) compiled.push_back(compile(node));
    return compiled;
  }

 private:
  // This, and what it calls, gives null for a node that is left to the interpreter.
  ExpressionPtr take_apart(Expr* node) {
    if (const std::optional<FunctionUse> use = function_use(node)) return compile_use(*use);
    switch (nodeTag(node)) {
      case T_Param:
        return referenced_column(node) < 0 ? nullptr : engine::make_column(referenced_column(node));
      case T_Const:
        return compile_constant(as<Const>(node));
      case T_RelabelType:
        return compile(as<RelabelType>(node)->arg);
      case T_BoolExpr:
        return compile_logic(as<BoolExpr>(node));
      case T_NullTest:
        return compile_null_test(as<NullTest>(node));
      case T_BooleanTest:
        return compile_boolean_test(as<BooleanTest>(node));
      case T_CaseExpr:
        return compile_case(as<CaseExpr>(node));
      case T_CaseTestExpr:
        return engine::make_case_operand();
      case T_CoalesceExpr:
        return engine::make_coalesce(compile_all(each<Expr>(as<CoalesceExpr>(node)->args)));
      case T_MinMaxExpr:
        return compile_extreme(as<MinMaxExpr>(node));
      default:
        return nullptr;
    }
  }

  ExpressionPtr compile_use(const FunctionUse& use) {
    if (IsA(use.node, ScalarArrayOpExpr)) return compile_quantified(use);
    if (call([&] { return get_func_retset(use.function); })) return nullptr;
    if (PredictionCall scoring = plan_prediction(use, context_.workspace); scoring.function)
      return engine::make_call(std::move(scoring.function), compile_all(scoring.arguments));

    Expressions arguments = compile_all(each<Expr>(use.arguments));
    const std::optional<Signature> signature = signature_of(use);
    if (signature && is_identity(*signature)) return std::move(arguments.front());

    FunctionPtr function = make_server_call(use, context_.workspace);
    if (signature) {
      function = kernel_function(*signature, std::move(function));
    } else {
      if (!specialize(use, arguments, function))
        note_fallback(call([&] { return get_func_name(use.function); }));
      if (call([&] { return func_volatile(use.function); }) != PROVOLATILE_VOLATILE) {
        function = engine::once_per_value(std::move(function));
      }
    }
    if (IsA(use.node, DistinctExpr)) function = engine::make_is_distinct(std::move(function));
    if (IsA(use.node, NullIfExpr)) function = engine::make_null_if(std::move(function));
    return engine::make_call(std::move(function), std::move(arguments));
  }

  // x op ANY (array), or ALL.
  ExpressionPtr compile_quantified(const FunctionUse& use) {
    const std::optional<Signature> comparison = signature_of(use);
    if (!comparison) return nullptr;
    const std::span<Expr*> arguments = each<Expr>(use.arguments);
    Expressions elements = compile_elements(arguments[1]);
    if (elements.empty()) return nullptr;

    const bool any = as<ScalarArrayOpExpr>(use.node)->useOr;
    if (FunctionPtr search = compile_in_list(*comparison, any, elements)) {
      return engine::make_call(for_type(comparison->left, std::move(search)),
                               compile_all(arguments.first(1)));
    }

    // A column can be read again for each element, where an expression must be computed only once.
    if (referenced_column(arguments[0]) < 0) return nullptr;
    for (ExpressionPtr& element : elements) {
      Expressions pair = compile_all(arguments.first(1));
      pair.push_back(std::move(element));
      element = engine::make_call(kernel_function(*comparison), std::move(pair));
    }
    return any ? engine::make_or(std::move(elements)) : engine::make_and(std::move(elements));
  }

  ExpressionPtr compile_logic(const BoolExpr* node) {
    Expressions terms = compile_all(each<Expr>(node->args));
    if (node->boolop == AND_EXPR) return engine::make_and(std::move(terms));
    if (node->boolop == OR_EXPR) return engine::make_or(std::move(terms));
    return engine::make_not(std::move(terms.front()));
  }

  ExpressionPtr compile_null_test(const NullTest* node) {
    if (node->argisrow) return nullptr;  // it looks at each field
    return engine::make_null_test(compile(node->arg), node->nulltesttype == IS_NOT_NULL);
  }

  ExpressionPtr compile_boolean_test(const BooleanTest* node) {
    const BoolTestType test = node->booltesttype;
    if (test == IS_UNKNOWN || test == IS_NOT_UNKNOWN) {
      return engine::make_null_test(compile(node->arg), test == IS_NOT_UNKNOWN);
    }
    return engine::make_truth_test(compile(node->arg), test == IS_TRUE || test == IS_NOT_TRUE,
                                   test == IS_NOT_TRUE || test == IS_NOT_FALSE);
  }

  ExpressionPtr compile_case(const CaseExpr* node) {
    ExpressionPtr operand = node->arg != nullptr ? compile(node->arg) : nullptr;
    std::vector<engine::CaseBranch> branches;
    for (const CaseWhen* when : each<CaseWhen>(node->args)) {
      ExpressionPtr condition = compile(when->expr);
      branches.push_back({std::move(condition), compile(when->result)});
    }
    return engine::make_case(std::move(operand), std::move(branches), compile(node->defresult));
  }

  ExpressionPtr compile_extreme(const MinMaxExpr* node) {
    const std::optional<Signature> beats = call([&] {
      const TypeCacheEntry* type =
          lookup_type_cache(node->minmaxtype, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
      return kernel_signature(get_opcode(node->op == IS_GREATEST ? type->gt_opr : type->lt_opr),
                              node->inputcollid);
    });
    if (!beats) return nullptr;
    return engine::make_call(engine::make_extreme(kernel_function(*beats)),
                             compile_all(each<Expr>(node->args)));
  }

  ExpressionPtr interpret(Expr* node) {
    const std::optional<Array<Expr*>> inputs = call([&] { return interpreter_inputs(node); });
    if (!inputs) return context_.compile_subquery(node);

    Expressions arguments = compile_all(inputs->span());
    FunctionPtr function = make_interpreter(node, inputs->span(), context_.workspace);
    if (!IsA(node, CoerceViaIO) || arguments.size() != 1 ||
        !specialize(*as<CoerceViaIO>(node), function)) {
      note_fallback(node_kind_name(node));
    }
    if (!call([&] { return contain_volatile_functions(as(node)); })) {
      function = engine::once_per_value(std::move(function));
    }
    return engine::make_call(std::move(function), std::move(arguments));
  }

  void note_fallback(const char* name) {
    if (std::ranges::count(context_.fallbacks, name) == 0) context_.fallbacks.emplace_back(name);
  }

  const CompileContext& context_;
};

}  // namespace

Expr* make_column_reference(int column, const ValueType& type) {
  Param* param = makeNode(Param);
  param->paramkind = PARAM_EXTERN;
  param->paramid = column + 1;
  param->paramtype = type.type;
  param->paramtypmod = type.typmod;
  param->paramcollid = type.collation;
  param->location = -1;
  return as<Expr>(param);
}

ExpressionPtr compile_expression(Expr* expression, const CompileContext& context) {
  Compiler compiler(context);
  ExpressionPtr compiled =
      is_andclause(expression)
          ? engine::make_filter(compiler.compile_all(each<Expr>(as<BoolExpr>(expression)->args)))
          : compiler.compile(expression);
  return with_execute_check(std::move(compiled), expression, context.workspace);
}

}  // namespace weir::pg
