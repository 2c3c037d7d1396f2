#include "plan/gate.h"

#include <algorithm>
#include <optional>

#include "pg/compat.h"
#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/inputs.h"
#include "plan/time_stages.h"

extern "C" {
#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::plan {
namespace {

using Kind = engine::GateColumn::Kind;

Node* without_relabeling(Node* node) {
  while (IsA(node, RelabelType)) node = pg::as(pg::as<RelabelType>(node)->arg);
  return node;
}

// Null unless it is a constant, or built-in functions make one of constants.
const Const* constant_in(Node* expression) {
  const auto is_a_users = [](Oid function, void*) { return function >= FirstNormalObjectId; };
  const bool may_vary = pg::any_node(expression, [&](Node* node, Index) {
    if (IsA(node, FuncExpr) || IsA(node, OpExpr))
      return check_functions_in_node(node, is_a_users, nullptr);
    return !IsA(node, Const) && !IsA(node, List) && !IsA(node, RelabelType) &&
           !IsA(node, ArrayExpr) && !IsA(node, ArrayCoerceExpr) && !IsA(node, CaseTestExpr);
  });
  Node* folded = may_vary ? expression : eval_const_expressions(nullptr, expression);
  return IsA(folded, Const) ? pg::as<Const>(folded) : nullptr;
}

bool cannot_fail(Node* condition) {
  const auto may_raise = [](Oid function, void*) {
    return function >= FirstNormalObjectId || !get_func_leakproof(function);
  };
  return !pg::any_node(condition, [&](Node* node, Index) {
    if (IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, ScalarArrayOpExpr))
      return check_functions_in_node(node, may_raise, nullptr);
    return !IsA(node, Const) && !IsA(node, Param) && !IsA(node, List) && !IsA(node, BoolExpr) &&
           !IsA(node, RelabelType) && !IsA(node, NullTest) && !IsA(node, BooleanTest) &&
           !IsA(node, ArrayExpr);
  });
}

// For a type with ordered keys. The keys of types of one class can be compared.
struct Ordered {
  Kind kind;
  Oid type_class;
};
std::optional<Ordered> ordering_of(Oid type) {
  switch (type) {
    case INT2OID:
    case INT4OID:
    case INT8OID:
      return Ordered{Kind::kInteger, INT8OID};
    case DATEOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return Ordered{Kind::kInteger, type};
    case FLOAT4OID:
      return Ordered{Kind::kFloat4, FLOAT8OID};
    case FLOAT8OID:
      return Ordered{Kind::kFloat8, FLOAT8OID};
    case NUMERICOID:
      return Ordered{Kind::kNumeric, type};
    default:
      return std::nullopt;
  }
}

// A column on the left of an operator, and how to read the values on its right.
struct Comparison {
  engine::GateColumn column;
  int strategy;
  pg::ValueType value_type;
  Kind value_kind;

  [[nodiscard]] engine::KeyRange range_of(Datum value, engine::Arena& arena) const {
    const int64 key = engine::GateColumn{0, value_kind, value_type.layout()}.key_of(
        pg::import_value(value_type, value, arena));
    const engine::KeyRange all;
    const bool is_strict =
        column.has_exact_keys() && key != all.low && key != all.high &&
        (strategy == BTLessStrategyNumber || strategy == BTGreaterStrategyNumber);
    if (strategy < BTEqualStrategyNumber) return {all.low, is_strict ? key - 1 : key};
    if (strategy > BTEqualStrategyNumber) return {is_strict ? key + 1 : key, all.high};
    return {key, key};
  }
};

class GateFinder {
 public:
  GateFinder(const Input& input, engine::Arena& arena) : input_(input), arena_(arena) {}

  // Returns whether the conditions after this one may still be taken.
  bool add(Node* condition) {
    if (is_andclause(condition)) {
      return std::ranges::all_of(pg::each<Node>(pg::as<BoolExpr>(condition)->args),
                                 [&](Node* part) { return add(part); });
    }
    // After a constant false, the server would not even fold the rest.
    if (IsA(condition, Const)) return false;
    const std::optional<GateTerm> term = term_of(condition);
    if (term) terms.push_back(*term);
    return term || cannot_fail(condition);
  }

  pg::Array<GateTerm> terms;

 private:
  std::optional<GateTerm> term_of(Node* condition) {
    check_stack_depth();
    if (is_orclause(condition)) return any_of(pg::as<BoolExpr>(condition)->args);
    if (IsA(condition, ScalarArrayOpExpr)) return term_of(*pg::as<ScalarArrayOpExpr>(condition));
    if (!is_opclause(condition) || list_length(pg::as<OpExpr>(condition)->args) != 2)
      return std::nullopt;
    const auto* call = pg::as<OpExpr>(condition);
    Node* column = get_leftop(call);
    Node* other = get_rightop(call);
    Oid operation = call->opno;
    if (pg::referenced_column(without_relabeling(column)) < 0) {
      std::swap(column, other);
      operation = operation < FirstNormalObjectId ? get_commutator(operation) : InvalidOid;
    }
    const auto comparison = compare(column, operation, call->inputcollid, exprType(other));
    const Const* value = comparison ? constant_in(other) : nullptr;
    if (value == nullptr) return std::nullopt;
    GateTerm term{comparison->column, {}};
    if (!value->constisnull) term.ranges.push_back(comparison->range_of(value->constvalue, arena_));
    return term;
  }

  std::optional<GateTerm> term_of(const ScalarArrayOpExpr& call) {
    Node* array = pg::as(lsecond(call.args));
    if (!call.useOr) return std::nullopt;
    const auto comparison = compare(pg::as(linitial(call.args)), call.opno, call.inputcollid,
                                    get_base_element_type(exprType(array)));
    const Const* values = comparison ? constant_in(array) : nullptr;
    if (values == nullptr) return std::nullopt;
    GateTerm term{comparison->column, {}};
    if (values->constisnull) return term;
    ArrayIterator each = array_create_iterator(DatumGetArrayTypeP(values->constvalue), 0, nullptr);
    for (NullableDatum value; array_iterate(each, &value.value, &value.isnull);) {
      if (!value.isnull) term.ranges.push_back(comparison->range_of(value.value, arena_));
    }
    return term;
  }

  std::optional<GateTerm> any_of(const List* conditions) {
    std::optional<GateTerm> all;
    for (Node* condition : pg::each<Node>(conditions)) {
      const std::optional<GateTerm> term = term_of(condition);
      if (!term || (all && all->column != term->column)) return std::nullopt;
      if (!all) all = GateTerm{term->column, {}};
      for (const engine::KeyRange& range : term->ranges) all->ranges.push_back(range);
    }
    return all;
  }

  std::optional<Comparison> compare(Node* left, Oid operation, Oid collation, Oid right) const {
    const ScanColumn* scanned = std::ranges::find(
        input_.scan, pg::referenced_column(without_relabeling(left)), &ScanColumn::column);
    if (scanned == input_.scan.end() || scanned->attribute <= 0 || !OidIsValid(operation) ||
        operation >= FirstNormalObjectId) {
      return std::nullopt;
    }
    const pg::ValueType type = pg::value_type(exprType(left), -1, collation);
    const pg::ValueType other = pg::value_type(right);
    const Oid family = lookup_type_cache(type.base, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    const int strategy = get_op_opfamily_strategy(operation, family);
    Comparison comparison{
        {stream_attribute(input_, scanned->attribute), Kind::kInteger, type.layout()},
        strategy,
        other,
        Kind::kInteger};
    const std::optional<Ordered> ours = ordering_of(type.base);
    const std::optional<Ordered> theirs = ordering_of(other.base);
    if (strategy != InvalidStrategy && ours && theirs && ours->type_class == theirs->type_class) {
      comparison.column.kind = ours->kind;
      comparison.value_kind = theirs->kind;
      return comparison;
    }
    // A gate's columns are decoded as no query's owner, so no input function of a user's may run.
    const bool may_decode = !type.stored_as_text || type_is_enum(type.base);
    if (strategy != BTEqualStrategyNumber || type.base != other.base || !may_decode)
      return std::nullopt;
    const pg::KeyMethod method = pg::choose_key_comparison({type, operation}).method;
    if (method == pg::KeyMethod::kBytes)
      comparison.column.kind = comparison.value_kind = Kind::kBytes;
    if (method != pg::KeyMethod::kBytes && method != pg::KeyMethod::kWord) return std::nullopt;
    return comparison;
  }

  const Input& input_;
  engine::Arena& arena_;
};

// Null for any other stage.
Expr* plain_filter(const Stage& stage) {
  const Filter* filter = stage.as<Filter>();
  return filter != nullptr && filter->lookup == nullptr ? filter->condition : nullptr;
}

// Goes through the stages that give an event its windows, by the stream's own time.
class Windowing {
 public:
  explicit Windowing(const Input& input) {
    const ScanColumn* own =
        std::ranges::find(input.scan, time_attribute(input), &ScanColumn::attribute);
    if (own != input.scan.end()) time_ = own->column;
  }

  // Whether the stage has no effect that the occasions do not cover.
  bool passes(const Stage& stage) {
    if (const auto* check = stage.as<TimeCheck>()) return passes_time(check->time);
    if (const auto* windows = stage.as<FixedWindows>()) return passes(*windows, windows->time);
    if (const auto* late = stage.as<Late>()) return passes(*late);
    const auto* pane = stage.as<HopPane>();
    return pane != nullptr && passes(*pane->windows, pane->time) &&
           std::ranges::all_of(pane->lates, [&](const Late* late) { return passes(*late); });
  }

  Occasions occasions = 0;

 private:
  bool passes_time(int column) {
    if (column != time_) return false;
    occasions |= kOddTime;
    return true;
  }

  bool passes(const FixedWindows& windows, int time) {
    window_end_ = windows.end;
    return windows.below == nullptr && passes_time(time);
  }

  // A window ends after each time that it holds.
  bool passes(const Late& late) {
    const bool is_implied = (late.value == time_ && late.horizon.offset <= 0) ||
                            (late.value == window_end_ && late.horizon.offset <= 1);
    if (late.horizon.of != engine::Horizon::Of::kWatermark || !is_implied) return false;
    occasions |= kLateEvent;
    return true;
  }

  static constexpr int kNone = -2;  // a stage has -1 for a column that it lacks
  int time_ = kNone;
  int window_end_ = kNone;
};

}  // namespace

bool may_have_gate(const Plan& plan) {
  return plan.inputs.size() == 1 && plan.inputs[0]->kind != Input::Kind::kContents &&
         !plan.stages.empty() && plan.stages[0].as<Input>() != nullptr &&
         std::ranges::any_of(plan.stages, plain_filter);
}

Gate gate_of(const Plan& outline, engine::Arena& arena) {
  if (!may_have_gate(outline)) return {};
  GateFinder finder(*outline.inputs[0], arena);
  Windowing windowing(*outline.inputs[0]);
  Occasions occasions = 0;
  for (const Stage& stage : outline.stages.span().subspan(1)) {
    Expr* condition = plain_filter(stage);
    const int known = finder.terms.size();
    const bool goes_on =
        condition != nullptr ? finder.add(pg::as(condition)) : windowing.passes(stage);
    if (finder.terms.size() > known) occasions = windowing.occasions;
    if (!goes_on) break;
  }
  return {finder.terms, occasions};
}

}  // namespace weir::plan
