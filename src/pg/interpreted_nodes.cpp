#include "pg/interpreted_nodes.h"

#include "pg/expression_compiler.h"
#include "pg/nodes.h"

namespace weir::pg {
namespace {

// A kind that is not listed runs whole, which is always right. Among those are row comparisons,
// which stop at the first pair that decides. A subscript is skipped if its container is null, and
// the element cast of an array has a placeholder that only its own node can fill.
//
// The placeholder of `CASE x WHEN` may lie under any coercion, so each of those must be listed.
List* eager_children(Expr* node) {
  switch (nodeTag(node)) {
    case T_ScalarArrayOpExpr:
      return as<ScalarArrayOpExpr>(node)->args;
    case T_MinMaxExpr:
      return as<MinMaxExpr>(node)->args;
    case T_ArrayExpr:
      return as<ArrayExpr>(node)->elements;
    case T_RowExpr:
      return as<RowExpr>(node)->args;
    case T_SubscriptingRef:
      return lappend(NIL, as<SubscriptingRef>(node)->refexpr);
    case T_FieldSelect:
      return lappend(NIL, as<FieldSelect>(node)->arg);
    case T_NullTest:
      return lappend(NIL, as<NullTest>(node)->arg);
    case T_CoerceViaIO:
      return lappend(NIL, as<CoerceViaIO>(node)->arg);
    case T_ArrayCoerceExpr:
      return lappend(NIL, as<ArrayCoerceExpr>(node)->arg);
    case T_ConvertRowtypeExpr:
      return lappend(NIL, as<ConvertRowtypeExpr>(node)->arg);
    case T_CoerceToDomain:
      return lappend(NIL, as<CoerceToDomain>(node)->arg);
    default:
      return NIL;
  }
}

// Adds the columns outside the inputs so far. Stops, with true, at a SubLink.
struct ColumnSearch {
  Array<Expr*> inputs;

  bool operator()(Node* node) {
    if (node == nullptr || find_input(inputs.span(), node) >= 0) return false;
    if (referenced_column(node) >= 0) inputs.push_back(as<Expr>(node));
    return IsA(node, SubLink) || walk_children(node, *this);
  }
};

}  // namespace

std::optional<Array<Expr*>> interpreter_inputs(Expr* node) {
  ColumnSearch search;
  for (Expr* child : each<Expr>(eager_children(node))) {
    if (child == nullptr || IsA(child, Const)) continue;
    if (find_input(search.inputs.span(), as(child)) < 0) search.inputs.push_back(child);
  }
  if (search(as(node))) return std::nullopt;
  return search.inputs;
}

int find_input(std::span<Expr* const> inputs, const Node* node) {
  const int column = referenced_column(node);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (as(inputs[i]) == node || (column >= 0 && referenced_column(inputs[i]) == column)) {
      return static_cast<int>(i);
    }
  }
  return -1;
}

const char* node_kind_name(const Expr* node) {
  switch (nodeTag(node)) {
    case T_ScalarArrayOpExpr:
      return as<ScalarArrayOpExpr>(node)->useOr ? "ANY" : "ALL";
    case T_MinMaxExpr:
      return as<MinMaxExpr>(node)->op == IS_GREATEST ? "GREATEST" : "LEAST";
    case T_ArrayExpr:
      return "ARRAY";
    case T_RowExpr:
      return "ROW";
    case T_RowCompareExpr:
      return "row comparison";
    case T_SubscriptingRef:
      return "subscript";
    case T_FieldSelect:
      return "field selection";
    case T_NullTest:
      return "row null test";
    case T_CoerceViaIO:
      return "cast through text";
    case T_ArrayCoerceExpr:
      return "array cast";
    case T_ConvertRowtypeExpr:
      return "row cast";
    case T_CoerceToDomain:
      return "domain check";
    case T_SQLValueFunction:
      return "SQL value function";
    case T_XmlExpr:
      return "XML expression";
    default:
      return "expression";
  }
}

}  // namespace weir::pg
