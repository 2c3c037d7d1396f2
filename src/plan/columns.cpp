#include "plan/columns.h"

#include <algorithm>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "plan/branches.h"
#include "plan/stored_values.h"
#include "plan/window.h"

namespace weir::plan {
namespace {

Bitmapset* read_by(const Grouping& grouping) {
  Bitmapset* read = columns({grouping.id_column});
  for (const GroupKey& key : grouping.keys) read = bms_join(read, columns_in(key.expression));
  for (const AggregateCall& call : grouping.aggregates)
    read = bms_join(read, columns_in(list_make2(call.filter, call.inputs)));
  for (const Deadline& deadline : grouping.deadlines)
    read = bms_join(read, columns({deadline.column, deadline.clock, deadline.event}));
  return read;
}

Bitmapset* filled_by(const Lookup* lookup) {
  Bitmapset* filled = nullptr;
  for (const Lookup::Output& output : lookup->outputs)
    filled = bms_add_member(filled, output.column);
  return filled;
}

int key_of(const Grouping& grouping, const Expr* value) {
  const GroupKey* key =
      std::ranges::find(grouping.keys, pg::referenced_column(value), &GroupKey::column);
  return key == grouping.keys.end() ? -1 : static_cast<int>(key - grouping.keys.begin());
}

void set_outputs(const Plan& plan, Grouping& grouping, const Bitmapset* needed) {
  for (int column = -1; (column = bms_next_member(needed, column)) >= 0;) {
    if (column == grouping.output_id_column) continue;
    Expr* value = reference_to(plan, column);
    grouping.outputs.push_back({"value", storable_type(value, "an aggregate below another"), value,
                                key_of(grouping, value)});
  }
}

// Whether each row gives at most one, at once and whatever the time.
bool maps_rows(const Stage& stage, bool windows_wait) {
  if (const Window* window = stage.as<Window>())
    return window->call.kind == WindowCall::Kind::kTumble && !windows_wait;
  return stage.as<Filter>() != nullptr || stage.as<Compute>() != nullptr;
}

const char* role_in(const Stage& stage) {
  if (stage.as<TopN>() != nullptr) return "a value that a top-N has to keep";
  if (stage.as<Preferring>() != nullptr) return "a value that a preference has to keep";
  return stage.as<Recall>() != nullptr || stage.as<Remember>() != nullptr
             ? "a changing row's value"
             : "a value that a window has to keep";
}

}  // namespace

Expr* add_column(Plan& plan, const pg::ValueType& type) {
  plan.columns.push_back(type);
  return reference_to(plan, plan.columns.size() - 1);
}

int new_column(Plan& plan, Oid type) {
  return pg::referenced_column(add_column(plan, pg::value_type(type)));
}

Expr* reference_to(const Plan& plan, int column) {
  return pg::make_column_reference(column, plan.columns[column]);
}

int compute(Plan& plan, Expr* expression) {
  if (pg::referenced_column(expression) >= 0) return pg::referenced_column(expression);
  const int column = pg::referenced_column(add_column(plan, pg::value_type_of(expression)));
  plan.stages.push_back({pg::make(Compute{expression, column})});
  return column;
}

void merge_states(const Plan& plan, AggregateCall& call, int column) {
  call.merges = true;
  call.filter = nullptr;
  call.inputs = list_make1(reference_to(plan, column));
  call.arguments = list_make1(pg::make_column_reference(0, plan.columns[column]));
}

Bitmapset* columns(std::initializer_list<int> numbers) {
  Bitmapset* set = nullptr;
  for (const int number : numbers) {
    if (number >= 0) set = bms_add_member(set, number);
  }
  return set;
}

Bitmapset* columns_in(const void* tree) {
  Bitmapset* set = nullptr;
  pg::any_node(tree, [&](Node* node, Index) {
    if (pg::referenced_column(node) >= 0) set = bms_add_member(set, pg::referenced_column(node));
    return false;
  });
  return set;
}

Bitmapset* read_by(const Stage& stage) {
  if (const Filter* filter = stage.as<Filter>()) return columns_in(filter->condition);
  if (const Compute* step = stage.as<Compute>()) return columns_in(step->value);
  if (const Lookup* lookup = stage.as<Lookup>())
    return columns_in(list_make2(lookup->from, lookup->conditions));
  if (const Grouping* grouping = stage.as<Grouping>()) return read_by(*grouping);
  Bitmapset* read = stage.reads;
  if (const Side* side = stage.as<Side>()) {
    for (const Side::Value& value : side->values)
      read = bms_join(read, columns_in(value.expression));
  }
  return read;
}

Bitmapset* filled_by(const Stage& stage) {
  if (const Compute* step = stage.as<Compute>()) return columns({step->column});
  if (const Lookup* lookup = stage.as<Lookup>()) return filled_by(lookup);
  return stage.fills;
}

bool is_in_all_sets(const Grouping& grouping, const GroupKey& key) {
  const auto index = static_cast<int>(&key - grouping.keys.begin());
  return std::ranges::all_of(grouping.sets,
                             [&](const Bitmapset* set) { return bms_is_member(index, set); });
}

bool has_fixed_rows(const Grouping& grouping) {
  return grouping.aggregates.empty() && grouping.deadlines.empty() && !grouping.retracts;
}

Grouping* last_grouping(const Plan& plan) {
  for (int i = plan.stages.size() - 1; i >= 0 && plan.stages[i].as<Side>() == nullptr; --i) {
    if (auto* grouping = plan.stages[i].as<Grouping>()) return grouping;
  }
  return nullptr;
}

Grouping* result_grouping(const Plan& plan, bool windows_wait) {
  for (int i = plan.stages.size() - 1; i >= 0; --i) {
    if (!maps_rows(plan.stages[i], windows_wait)) return plan.stages[i].as<Grouping>();
  }
  return nullptr;
}

void find_carried_columns(Plan& plan) {
  Bitmapset* needed = columns({plan.id_column});
  if (plan.grouping != nullptr) {
    needed = read_by(*plan.grouping);
    for (Output& output : plan.outputs) output.key = key_of(*plan.grouping, output.expression);
  } else {
    for (const Output& output : plan.outputs)
      needed = bms_join(needed, columns_in(output.expression));
  }
  for (int i = plan.stages.size() - 1; i >= 0; --i) {
    Stage& stage = plan.stages[i];
    if (stage.as<TopN>() != nullptr) stage.fills = bms_intersect(stage.fills, needed);
    if (Grouping* grouping = stage.as<Grouping>()) {
      set_outputs(plan, *grouping, needed);
    } else if (stage.as<Side>() != nullptr) {
      stage.carried = read_by(stage);
    } else {
      stage.carried = bms_difference(needed, filled_by(stage));
    }
    needed = bms_union(stage.carried, read_by(stage));
    for (int column = -1; stage.holds && (column = bms_next_member(needed, column)) >= 0;)
      storable_type(reference_to(plan, column), role_in(stage));
  }
}

}  // namespace weir::plan
