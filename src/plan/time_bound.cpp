#include "plan/time_bound.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/columns.h"
#include "plan/window_call.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace weir::plan {
namespace {

using Wide = __int128;

// No zone has ever moved its clocks by more.
constexpr int64 kGreatestShift = USECS_PER_DAY;
constexpr int64 kGreatestReach = USECS_PER_DAY * 366 * 1000;

// A side's time plus an offset, which in days or months has no one length.
struct Shifted {
  int side = 0;
  int time = 0;
  Wide least = 0;
  Wide most = 0;
  Expr* value = nullptr;  // null if the condition has it in another form
};

// A Shifted whose offset is known to be within reach.
struct Reach {
  int side = 0;
  int time = 0;
  int64 most = 0;
  Expr* value = nullptr;
};

// For a row of the bound's side, that no match has a time beyond this.
struct Limit {
  Reach bound;
  int other_time = 0;
};

// The name of one of the server's own binary operators; empty for any other node.
std::string_view operator_name(const Expr* node) {
  const auto* call = pg::as<OpExpr>(node);
  if (!IsA(node, OpExpr) || list_length(call->args) != 2 || call->opno >= FirstGenbkiObjectId)
    return {};
  return get_opname(call->opno);
}

Expr* operand(const Expr* call, int which) {
  return pg::each<Expr>(pg::as<OpExpr>(call)->args)[which];
}

const Interval* constant_interval(Expr* expression) {
  if (exprType(pg::as(expression)) != INTERVALOID || !is_constant(expression)) return nullptr;
  const auto* value = pg::as<Const>(eval_const_expressions(nullptr, pg::as(expression)));
  return IsA(value, Const) && !value->constisnull ? DatumGetIntervalP(value->constvalue) : nullptr;
}

void shift(Shifted& time, const Interval& by, int sign, bool has_zone) {
  const Wide fixed = Wide{by.time} + Wide{by.day} * USECS_PER_DAY;
  const Wide slack = has_zone && (by.day != 0 || by.month != 0) ? kGreatestShift : 0;
  const Wide one = sign * (fixed + Wide{by.month} * 28 * USECS_PER_DAY);
  const Wide other = sign * (fixed + Wide{by.month} * 31 * USECS_PER_DAY);
  time.least += std::min(one, other) - slack;
  time.most += std::max(one, other) + slack;
}

// Of the two times of an interval join that is the head of a side, one that is not null is near the
// other. That gives a bound to the next join in a chain of outer ones, and to one whose conditions
// name both.
std::optional<Shifted> as_time_of_match(const Side& side, int column, int match) {
  const Join* below = side.head.as<Join>();
  if (below == nullptr || !below->expires()) return std::nullopt;
  const Side& own = *below->sides[1 - match];
  const Side& other = *below->sides[match];
  if (own.time != column || other.is_nullable || !makes_pairs(*below)) return std::nullopt;
  return Shifted{side.number, other.time, -own.reach, other.reach};
}

// A join, and the side of those below it, if any, whose time is to stand for that of the other.
struct Reading {
  const Join& join;
  int match = -1;
};

std::optional<Shifted> as_shifted(const Reading& reading, Expr* expression) {
  check_stack_depth();
  if (IsA(expression, RelabelType))
    return as_shifted(reading, pg::as<RelabelType>(expression)->arg);
  for (const Side* side : reading.join.sides) {
    const int column = pg::referenced_column(expression);
    if (!has_value(*side, column)) continue;
    const auto near =
        reading.match < 0 ? std::nullopt : as_time_of_match(*side, column, reading.match);
    if (near) return near;
    if (follows_clock(side->head, column)) return Shifted{side->number, column, 0, 0, expression};
  }
  const std::string_view name = operator_name(expression);
  if (name != "+" && name != "-") return std::nullopt;
  const int place = name == "+" && exprType(pg::as(operand(expression, 0))) == INTERVALOID ? 1 : 0;
  const Interval* by = constant_interval(operand(expression, 1 - place));
  std::optional<Shifted> time = as_shifted(reading, operand(expression, place));
  if (by == nullptr || !time) return std::nullopt;
  shift(*time, *by, name == "+" ? 1 : -1, exprType(pg::as(expression)) == TIMESTAMPTZOID);
  if (time->value != nullptr) time->value = expression;
  return time;
}

// Of `earlier` <= `later`.
std::optional<Limit> limit_of(const std::optional<Shifted>& earlier, std::optional<Shifted> later) {
  if (!earlier || !later || earlier->side == later->side) return std::nullopt;
  if (earlier->least != 0 || earlier->most != 0) later->value = nullptr;
  later->most -= earlier->least;
  if (later->most > kGreatestReach || later->most < -kGreatestReach) return std::nullopt;
  return Limit{{later->side, later->time, static_cast<int64>(later->most), later->value},
               earlier->time};
}

// Of a - b <= distance if `sign` is 1, and of distance <= a - b if it is -1.
std::optional<Limit> limit_of_difference(const Reading& reading, Expr* difference, Expr* distance,
                                         int sign) {
  const Interval* by = constant_interval(distance);
  if (by == nullptr || operator_name(difference) != "-") return std::nullopt;
  std::optional<Shifted> later = as_shifted(reading, operand(difference, sign > 0 ? 1 : 0));
  if (!later) return std::nullopt;
  // As intervals are compared.
  later->most += sign * (by->time + (Wide{by->month} * DAYS_PER_MONTH + by->day) * USECS_PER_DAY);
  later->value = nullptr;
  return limit_of(as_shifted(reading, operand(difference, sign > 0 ? 0 : 1)), later);
}

std::optional<Limit> limit_in(const Reading& reading, Expr* condition) {
  const std::string_view name = operator_name(condition);
  const bool is_less = name == "<" || name == "<=";
  if (!is_less && name != ">" && name != ">=") return std::nullopt;
  Expr* less = operand(condition, is_less ? 0 : 1);
  Expr* greater = operand(condition, is_less ? 1 : 0);
  if (exprType(pg::as(less)) != INTERVALOID)
    return limit_of(as_shifted(reading, less), as_shifted(reading, greater));
  const std::optional<Limit> limit = limit_of_difference(reading, less, greater, 1);
  return limit ? limit : limit_of_difference(reading, greater, less, -1);
}

Expr* value_of(const Plan& plan, const Reach& bound) {
  if (bound.value != nullptr) return bound.value;
  const Oid type = plan.columns[bound.time].base;
  const Interval* offset = pg::make(Interval{bound.most, 0, 0});
  return pg::as<Expr>(
      makeFuncExpr(type == TIMESTAMPOID ? F_TIMESTAMP_PL_INTERVAL : F_TIMESTAMPTZ_PL_INTERVAL, type,
                   list_make2(reference_to(plan, bound.time),
                              makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval),
                                        PointerGetDatum(offset), false, false)),
                   InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

bool bounds_both(const Limit& one, const Limit& other) {
  return one.bound.time == other.other_time && other.bound.time == one.other_time;
}

// The tightest limits that make a bound in both directions.
std::optional<std::array<Reach, 2>> bounds_in(const Reading& reading, const List* conditions) {
  pg::Array<Limit> limits;
  for (Expr* condition : pg::each<Expr>(conditions)) {
    if (const std::optional<Limit> limit = limit_in(reading, condition)) limits.push_back(*limit);
  }
  std::ranges::stable_sort(limits, {}, [](const Limit& limit) { return limit.bound.most; });
  for (const Limit& one : limits) {
    const Limit* other =
        std::ranges::find_if(limits, [&](const Limit& each) { return bounds_both(one, each); });
    if (other != limits.end()) return std::array{one.bound, other->bound};
  }
  return std::nullopt;
}

}  // namespace

void find_time_bound(Plan& plan, Join& join, const List* conditions) {
  if (join.sides[0]->nature != Nature::kBare || join.sides[1]->nature != Nature::kBare) return;
  for (const int match : {-1, 0, 1}) {
    const auto bounds = bounds_in({join, match}, conditions);
    if (!bounds) continue;
    for (const Reach& bound : *bounds) {
      Side& side = *join.sides[bound.side];
      side.time = pg::referenced_column(pass_up(plan, side, reference_to(plan, bound.time)));
      side.expires = pg::referenced_column(pass_up(plan, side, value_of(plan, bound)));
      side.reach = bound.most;
      join.reach = std::max(join.reach, side.reach);
    }
    return;
  }
}

}  // namespace weir::plan
