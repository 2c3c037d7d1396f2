#include "plan/branches.h"

#include <algorithm>
#include <utility>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/columns.h"
#include "plan/conditions.h"
#include "plan/inputs.h"
#include "plan/sources.h"
#include "plan/stored_values.h"
#include "plan/window.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "nodes/makefuncs.h"
}

namespace weir::plan {
namespace {

Nature nature_of(const Join& join) {
  if (join.is_one_sided || join.expires()) return Nature::kBare;
  const bool retracts = join.kind != Join::Kind::kInner && join.kind != Join::Kind::kSemi;
  return std::max(
      {join.sides[0]->nature, join.sides[1]->nature, retracts ? Nature::kChanging : Nature::kBare});
}

Nature nature_of(const Stage& stage) {
  if (const Join* join = stage.as<Join>()) return nature_of(*join);
  if (const Union* merge = stage.as<Union>(); merge != nullptr && !merge->sides.empty())
    return (*std::ranges::max_element(merge->sides, {}, &Side::nature))->nature;
  if (const Window* window = stage.as<Window>()) {
    const WindowCall::Kind kind = window->call.kind;
    return kind == WindowCall::Kind::kSliding || kind == WindowCall::Kind::kLastRows
               ? Nature::kMoving
               : Nature::kChanging;
  }
  const Input* input = stage.as<Input>();
  const bool changes = (input != nullptr && input->kind == Input::Kind::kContents) ||
                       stage.as<Grouping>() != nullptr || stage.as<TopN>() != nullptr ||
                       stage.as<Preferring>() != nullptr;
  return changes ? Nature::kChanging : Nature::kBare;
}

Expr* pass_field_up(Plan& plan, Side& side, Expr* expression) {
  if (IsA(expression, Const) && !side.is_nullable) return expression;
  if (Expr* merged = merged_time(plan, side.head, expression)) expression = merged;
  for (const Side::Value& known : side.values) {
    if (equal(known.expression, expression)) return reference_to(plan, known.column);
  }
  Expr* column = pg::referenced_column(expression) >= 0
                     ? expression
                     : add_column(plan, pg::value_type_of(expression));
  side.values.push_back({expression, pg::referenced_column(column)});
  return pg::copy(column);
}

bool has_clock(const Side& side, int column) {
  const Side::Value* value = std::ranges::find(side.values, column, &Side::Value::column);
  return value != side.values.end() &&
         follows_clock(side.head, pg::referenced_column(value->expression));
}

bool passes_clock(const Side& side, int column) {
  return !side.is_nullable && has_clock(side, column);
}

bool merges_clocks(const Join& join, int column) {
  const auto* merged = std::ranges::find(join.merged_times, column, &Join::MergedTime::column);
  return merged != join.merged_times.end() && has_clock(*join.sides[0], merged->times[0]) &&
         has_clock(*join.sides[1], merged->times[1]);
}

Expr* merge_times(Plan& plan, Join& join, const Expr* value, std::array<int, 2> times) {
  for (const Join::MergedTime& known : join.merged_times) {
    if (equal(known.value, value)) return reference_to(plan, known.column);
  }
  Expr* column = add_column(plan, pg::value_type_of(value));
  join.merged_times.push_back({times, pg::copy(value), pg::referenced_column(column)});
  return column;
}

}  // namespace

std::span<Side*> sides_of(const Stage& stage) {
  if (Join* join = stage.as<Join>()) return join->sides;
  const Union* merge = stage.as<Union>();
  return merge == nullptr ? std::span<Side*>() : merge->sides.span();
}

Nature nature_of(const pg::Array<Stage>& stages) {
  Nature nature = Nature::kBare;
  for (const Stage& stage : stages) nature = std::max(nature, nature_of(stage));
  return nature;
}

bool keeps_events(const Stage& stage) {
  if (const Input* input = stage.as<Input>()) return input->kind != Input::Kind::kContents;
  if (const Join* join = stage.as<Join>()) return join->is_one_sided && join->sides[0]->has_events;
  if (const Union* merge = stage.as<Union>())
    return !merge->sides.empty() && std::ranges::all_of(merge->sides, &Side::has_events);
  return stage.as<Grouping>() == nullptr && stage.as<TopN>() == nullptr &&
         stage.as<Preferring>() == nullptr && stage.as<Pattern>() == nullptr;
}

bool has_events(const pg::Array<Stage>& stages) {
  return std::ranges::all_of(stages, keeps_events);
}

Side* end_branch(Plan& plan) {
  const pg::Array<Stage> stages = std::exchange(plan.stages, {});
  return pg::make(Side{.stages = stages,
                       .head = stages[0],
                       .nature = nature_of(stages),
                       .has_events = has_events(stages)});
}

Expr* pass_up(Plan& plan, Side& side, Expr* expression) {
  auto pass = [&](Expr* field) { return pass_field_up(plan, side, field); };
  Expr* value = map_fields(expression, pass);
  if (!IsA(value, RowExpr) || !side.is_nullable) return value;
  return only_where(pass(pg::as<Expr>(makeBoolConst(true, false))), value);
}

bool has_value(const Side& side, int column) {
  return std::ranges::count(side.values, column, &Side::Value::column) > 0;
}

Expr* merged_time(Plan& plan, const Stage& head, const Expr* value) {
  check_stack_depth();
  Join* join = head.as<Join>();
  if (join == nullptr || !IsA(value, CoalesceExpr)) return nullptr;
  const auto* call = pg::as<CoalesceExpr>(value);
  const bool is_time = call->coalescetype == TIMESTAMPTZOID || call->coalescetype == TIMESTAMPOID;
  if (!is_time || list_length(call->args) != 2) return nullptr;
  const std::span<Expr*> arguments = pg::each<Expr>(call->args);
  std::array times{pg::referenced_column(arguments[0]), pg::referenced_column(arguments[1])};
  for (Side* side : join->sides) {
    if (!has_value(*side, times[0]) || !has_value(*side, times[1])) continue;
    Expr* below = merged_time(plan, side->head, value);
    return below == nullptr ? nullptr : pass_up(plan, *side, below);
  }
  if (!has_value(*join->sides[0], times[0])) std::swap(times[0], times[1]);
  const bool merges = join->kind == Join::Kind::kFull && has_value(*join->sides[0], times[0]) &&
                      has_value(*join->sides[1], times[1]);
  return merges ? merge_times(plan, *join, value, times) : nullptr;
}

int union_column(Plan& plan, const Union& merge, const List* expressions) {
  const std::span<Expr*> values = pg::each<Expr>(expressions);
  for (int i = 0; i < merge.sides[0]->values.size(); ++i) {
    const auto has_it = [&](const Side* side) {
      return equal(side->values[i].expression, values[side->number]);
    };
    if (std::ranges::all_of(merge.sides, has_it)) return merge.sides[0]->values[i].column;
  }
  const int column = pg::referenced_column(add_column(plan, pg::value_type_of(values[0])));
  for (Side* side : merge.sides) side->values.push_back({values[side->number], column});
  return column;
}

int event_column(Plan& plan, const Stage& head, AttrNumber attribute) {
  check_stack_depth();
  if (Input* input = head.as<Input>()) {
    if (input->kind == Input::Kind::kContents && attribute == kOwnTime) {
      refuse("a window on the time of a continuous view, which has none,",
             "Name a time column; or, for the time of each change, read changes() of the view.");
    }
    return scan_column(plan, *input, attribute == kOwnTime ? time_attribute(*input) : attribute);
  }
  if (const Join* join = head.as<Join>()) {
    Side& probe = *join->sides[0];
    return pg::referenced_column(
        pass_up(plan, probe, reference_to(plan, event_column(plan, probe.head, attribute))));
  }
  const Union& merge = *head.as<Union>();
  List* values = NIL;
  for (const Side* side : merge.sides) {
    const int column =
        event_column(plan, side->head, attribute == kClock ? kLatestClock : attribute);
    values = lappend(values, reference_to(plan, column));
    if (plan.columns[column].base != pg::value_type_of(pg::each<Expr>(values)[0]).base) {
      refuse("a window over streams whose times are of different types",
             "Give each of them an event_time of type timestamptz.");
    }
  }
  return union_column(plan, merge, values);
}

bool follows_clock(const Stage& head, int column) {
  check_stack_depth();
  const auto passes = [&](const Side* side) { return passes_clock(*side, column); };
  if (const Union* merge = head.as<Union>())
    return !merge->sides.empty() && std::ranges::all_of(merge->sides, passes);
  if (const Join* join = head.as<Join>()) {
    return passes(join->sides[0]) || (!join->is_one_sided && passes(join->sides[1])) ||
           merges_clocks(*join, column);
  }
  const Input& input = *head.as<Input>();
  const ScanColumn* scanned = std::ranges::find(input.scan, column, &ScanColumn::column);
  return input.kind != Input::Kind::kContents && scanned != input.scan.end() &&
         scanned->attribute == time_attribute(input);
}

}  // namespace weir::plan
