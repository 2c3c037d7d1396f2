// Finds the bounds that the filters above a top-N put on its numbers.

#include <algorithm>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/top_n.h"
#include "plan/window_call.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type_d.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
}

namespace weir::plan {
namespace {

using engine::RankRange;

// The condition holds for no number outside the range; and if it is exact, for all inside.
struct Bounds {
  RankRange range = {};
  bool is_exact = false;

  [[nodiscard]] bool is_empty() const { return range.first > range.last; }
};
constexpr Bounds kNone{{1, 0}, true};

Bounds both(const Bounds& one, const Bounds& other) {
  return {
      {std::max(one.range.first, other.range.first), std::min(one.range.last, other.range.last)},
      one.is_exact && other.is_exact};
}

Bounds either(const Bounds& one, const Bounds& other) {
  if (one.is_empty() || other.is_empty()) return one.is_empty() ? other : one;
  const RankRange shared = both(one, other).range;
  return {
      {std::min(one.range.first, other.range.first), std::max(one.range.last, other.range.last)},
      one.is_exact && other.is_exact && shared.first - 1 <= shared.last};
}

// For `number OP value`, or the reverse.
Bounds compared(Oid comparison, bool is_reversed, Oid type, NullableDatum value) {
  if (comparison >= FirstGenbkiObjectId || (type != INT2OID && type != INT4OID && type != INT8OID))
    return {};
  if (value.isnull) return kNone;
  const auto given = static_cast<int64>(pg::sign_extend(pg::value_type(type), value.value));
  const int64 limit = std::clamp<int64>(given, 0, RankRange::kEndless - 1);
  const std::string_view name = get_opname(comparison);
  if (name == "=") return {{limit, limit}, true};
  if (name == (is_reversed ? ">" : "<")) return {{1, limit - 1}, true};
  if (name == (is_reversed ? ">=" : "<=")) return {{1, limit}, true};
  if (name == (is_reversed ? "<" : ">")) return {{limit + 1}, true};
  if (name == (is_reversed ? "<=" : ">=")) return {{limit}, true};
  return {};
}

const Const* constant(Expr* expression) {
  if (!is_constant(expression)) return nullptr;
  Node* value = eval_const_expressions(nullptr, pg::as(expression));
  return IsA(value, Const) ? pg::as<Const>(value) : nullptr;
}

Bounds bounds_of_comparison(const OpExpr* test, int column) {
  const std::span<Expr*> operands = pg::each<Expr>(test->args);
  for (const int side : {0, 1}) {
    if (operands.size() != 2 || pg::referenced_column(operands[side]) != column) continue;
    if (const Const* limit = constant(operands[1 - side])) {
      return compared(test->opno, side == 1, limit->consttype,
                      {limit->constvalue, limit->constisnull});
    }
  }
  return {};
}

Bounds bounds_of_list(const ScalarArrayOpExpr* test, int column) {
  const std::span<Expr*> operands = pg::each<Expr>(test->args);
  if (!test->useOr || pg::referenced_column(operands[0]) != column) return {};
  const Const* list = constant(operands[1]);
  if (list == nullptr || list->constisnull) return {};
  ArrayType* array = DatumGetArrayTypeP(list->constvalue);
  ArrayIterator elements = array_create_iterator(array, 0, nullptr);
  Bounds bounds = kNone;
  for (NullableDatum each; array_iterate(elements, &each.value, &each.isnull);)
    bounds = either(bounds, compared(test->opno, false, ARR_ELEMTYPE(array), each));
  return bounds;
}

Bounds bounds_of(const Expr* condition, int column) {
  check_stack_depth();
  if (IsA(condition, OpExpr)) return bounds_of_comparison(pg::as<OpExpr>(condition), column);
  if (IsA(condition, ScalarArrayOpExpr))
    return bounds_of_list(pg::as<ScalarArrayOpExpr>(condition), column);
  const bool is_and = is_andclause(condition);
  if (!is_and && !is_orclause(condition)) return {};
  Bounds bounds = is_and ? Bounds{.is_exact = true} : kNone;
  for (const Expr* term : pg::each<Expr>(pg::as<BoolExpr>(condition)->args))
    bounds = (is_and ? both : either)(bounds, bounds_of(term, column));
  return bounds;
}

// Returns whether the filter is then of no more use.
bool add_bounds(TopN& top, const Filter& filter) {
  return std::ranges::any_of(engine::kRankings, [&](engine::Ranking ranking) {
    if (top.numbers[ranking] < 0) return false;
    const Bounds bounds = bounds_of(filter.condition, top.numbers[ranking]);
    top.ranges[ranking] = both({top.ranges[ranking]}, bounds).range;
    return bounds.is_exact;
  });
}

}  // namespace

pg::Array<Stage> with_rank_bounds(const pg::Array<Stage>& listed) {
  pg::Array<Stage> stages;
  TopN* top = nullptr;  // if each stage since has looked at one row at a time
  for (const Stage& stage : listed) {
    if (const Filter* filter = stage.as<Filter>()) {
      if (top != nullptr && add_bounds(*top, *filter)) continue;
    } else if (stage.as<Compute>() == nullptr && stage.as<Lookup>() == nullptr) {
      top = stage.as<TopN>();
    }
    stages.push_back(stage);
  }
  return stages;
}

}  // namespace weir::plan
