#include "plan/memory.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "pg/type_parts.h"
#include "plan/stored_values.h"
#include "plan/subquery_forms.h"
#include "plan/time_stages.h"
#include "plan/window_call.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace weir::plan {
namespace {

bool is_time(Oid type) {
  return type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID || type == INTERVALOID;
}

// Whether a value's text has names from the catalog in it, or might.
bool has_names(Oid type, int32 /*typmod*/) {
  return type >= FirstNormalObjectId || type == RECORDOID || type == ACLITEMOID ||
         (type != OIDOID && get_typlen(type) == sizeof(Oid) && type != INT4OID &&
          type != FLOAT4OID && type != DATEOID);
}

// Whether one of the server's stable functions depends only on settings that a view fixes, as long
// as its arguments have no names. The input of times is not among them: it knows 'now'.
bool follows_settings(Oid function) {
  static constexpr std::array<std::string_view, 25> kFormatters{
      "anytextcat",        "array_out",
      "array_to_json",     "array_to_string",
      "cash_out",          "concat",
      "concat_ws",         "format",
      "json_build_array",  "json_build_object",
      "jsonb_build_array", "jsonb_build_object",
      "make_timestamptz",  "money",
      "numeric",           "quote_literal",
      "quote_nullable",    "range_out",
      "textanycat",        "to_char",
      "to_date",           "to_json",
      "to_jsonb",          "to_number",
      "to_timestamp"};
  if (std::ranges::count(kFormatters, get_func_name(function)) > 0) return true;
  Oid* types = nullptr;
  int count = 0;
  // A time with a zone and no date takes today's offset.
  return get_func_signature(function, &types, &count) != TIMETZOID &&
         std::any_of(types, types + count, is_time);
}

bool has_argument_with_names(Node* call) {
  const auto test = [](auto& self, Node* node) -> bool {
    if (node == nullptr) return false;
    if (!IsA(node, List)) return pg::any_part_of_type(exprType(node), exprTypmod(node), has_names);
    return std::ranges::any_of(pg::each<Node>(pg::as<List>(node)),
                               [&](Node* each) { return self(self, each); });
  };
  auto visit = [&](Node* node) { return test(test, node); };
  return pg::walk_children(call, visit);
}

bool function_may_change(Oid function, void* call) {
  if (function >= FirstNormalObjectId) return function != too_many_rows();
  const char volatility = func_volatile(function);
  if (volatility != PROVOLATILE_STABLE) return volatility == PROVOLATILE_VOLATILE;
  return !follows_settings(function) || has_argument_with_names(pg::as(call));
}

bool node_may_change(Node* node, Index /*depth*/) {
  switch (nodeTag(node)) {
    case T_SubLink:
    case T_CoerceToDomain:  // it can gain a constraint
    case T_SQLValueFunction:
    case T_XmlExpr:
      return true;
    default:
      // One that is left in the plan has a refusal of its own.
      return !is_event_call(node) && check_functions_in_node(node, function_may_change, node);
  }
}

// A stage that repeats rows always does. If one of a row's outputs failed, none has counted; and as
// the row leaves, some could get through before that one fails again.
bool needs_memory(const Stage& stage) {
  if (const Filter* filter = stage.as<Filter>()) return must_be_remembered(filter->condition);
  if (const Compute* step = stage.as<Compute>()) return must_be_remembered(step->value);
  if (const FixedWindows* windows = stage.as<FixedWindows>()) return !windows->is_tumbling;
  return stage.as<Lookup>() != nullptr;
}

// The last Remember, if only filters and computations follow it.
Stage* open_end(const Plan& plan) {
  for (int i = plan.stages.size() - 1; i >= 0; --i) {
    Stage& stage = plan.stages[i];
    if (stage.as<Remember>() != nullptr) return &stage;
    if (stage.as<Filter>() == nullptr && stage.as<Compute>() == nullptr) break;
  }
  return nullptr;
}

// See runtime/joins/answer_queues.h.
StateTable memory_table() {
  StateTable table{
      "hash bigint NOT NULL, serial bigint NOT NULL, image bytea NOT NULL, answers bytea NOT NULL"};
  table.indexes.push_back("(hash, serial)");
  return table;
}

}  // namespace

bool may_change(const void* tree) { return pg::any_node(tree, node_may_change); }

bool reads_record(const void* tree) {
  return pg::any_node(tree, [](Node* node, Index) {
    return pg::referenced_column(node) >= 0 && !can_store(pg::value_type_of(pg::as<Expr>(node)));
  });
}

bool must_be_remembered(const void* tree) { return may_change(tree) || reads_record(tree); }

void add_remembered(Flow& flow, const Stage& stage) {
  if (!flow.retracts() || !needs_memory(stage)) return flow.add(stage);
  Plan& plan = flow.plan;
  if (const Stage* end = open_end(plan)) {
    const auto place = end - plan.stages.begin();
    flow.add(stage);
    std::rotate(plan.stages.begin() + place, plan.stages.begin() + place + 1, plan.stages.end());
    return;
  }
  auto* recall = pg::make(
      Recall{new_column(plan, INT8OID), flow.id_column() >= 0, flow.add_table(memory_table())});
  flow.add({.what = recall,
            .reads = columns({flow.id_column()}),
            .fills = columns({recall->origin}),
            .holds = true});
  flow.add(stage);
  flow.add({.what = pg::make(Remember{recall}), .reads = columns({recall->origin}), .holds = true});
}

}  // namespace weir::plan
