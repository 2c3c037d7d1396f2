#include "plan/layout.h"

#include <algorithm>

#include "pg/expression_compiler.h"

extern "C" {
#include "catalog/heap.h"
#include "catalog/pg_type.h"
#include "utils/typcache.h"
}

namespace weir::plan {
namespace {

// A view may have a column called xmin, but a table may not. For the other, see layout_sql.cpp.
bool is_reserved(const char* name) {
  return SystemAttributeByName(name) != nullptr || strcmp(name, "weir$long") == 0;
}

int add_column(TableLayout& table, const char* name, const pg::ValueType& type) {
  const char* unique = name;
  const auto is_taken = [&](const TableColumn& column) { return strcmp(column.name, unique) == 0; };
  for (int n = 2; is_reserved(unique) || std::ranges::any_of(table.columns, is_taken); ++n) {
    unique = psprintf("%s_%d", name, n);
  }
  table.columns.push_back({unique, type});
  return table.columns.size() - 1;
}

void add_key(TableLayout& table, int column, const pg::KeyType& type) {
  table.key_columns.push_back(column);
  table.key_types.push_back(type);
}

void add_plain_key(TableLayout& table, const char* name, const pg::ValueType& type) {
  const pg::KeyType key{type, lookup_type_cache(type.base, TYPECACHE_EQ_OPR)->eq_opr};
  add_key(table, add_column(table, name, key.value), key);
}

void choose_indexes(TableLayout& table) {
  if (table.key_types.empty()) return;
  table.has_btree = table.key_types.size() <= INDEX_MAX_KEYS;
  int64 longest = 0;
  for (const pg::KeyType& key : table.key_types) {
    const TypeCacheEntry* type = lookup_type_cache(key.value.base, TYPECACHE_CMP_PROC);
    table.has_btree = table.has_btree && OidIsValid(type->cmp_proc);
    longest += key.value.length > 0 ? MAXALIGN(key.value.length) : kLongestIndexedKey + 1;
  }
  if (!table.has_btree || longest > kLongestIndexedKey) {
    table.hash_column = add_column(table, "weir_hash", pg::value_type(INT4OID));
  }
}

// Whether it holds only what some stream or table holds in a column of the same type.
bool is_copied_column(const Plan& plan, const Output& output) {
  const bool adds_nulls = std::ranges::any_of(plan.stages, [](const Stage& stage) {
    return (stage.as<Lookup>() != nullptr && stage.as<Lookup>()->outer) ||
           stage.as<Grouping>() != nullptr || stage.as<Over>() != nullptr ||
           stage.as<Pattern>() != nullptr || stage.as<Side>() != nullptr;
  });
  if (adds_nulls || plan.inputs[0]->kind != Input::Kind::kStream) return false;
  const auto is_copy = [&](const Expr* value) {
    const int column = pg::referenced_column(value);
    return column >= 0 && std::ranges::none_of(plan.stages, [&](const Stage& stage) {
             return stage.as<Compute>() != nullptr && stage.as<Compute>()->column == column;
           });
  };
  if (plan.grouping == nullptr) return is_copy(output.expression);
  return output.key >= 0 && plan.grouping->sets.size() == 1 &&
         is_copy(plan.grouping->keys[output.key].expression);
}

TableLayout outputs_layout(const pg::Array<Output>& outputs) {
  TableLayout table;
  for (const Output& output : outputs)
    add_column(table, output.name != nullptr ? output.name : "weir_order", output.type);
  return table;
}

void add_state(TableLayout& table, int deadlines) {
  choose_indexes(table);
  for (int i = 0; i < deadlines; ++i)
    table.deadline_columns.push_back(add_column(table, "weir_due", pg::value_type(INT8OID)));
  table.state_column = add_column(table, "weir_state", pg::value_type(BYTEAOID));
}

TableLayout groups_layout(const Grouping& grouping, const pg::Array<Output>& outputs) {
  TableLayout table = outputs_layout(outputs);
  for (int i = 0; i < grouping.keys.size(); ++i) {
    const pg::KeyType& type = grouping.keys[i].type;
    const Output* shown = std::ranges::find(outputs, i, &Output::key);
    add_key(table,
            shown != outputs.end() ? static_cast<int>(shown - outputs.begin())
                                   : add_column(table, "weir_key", type.value),
            type);
  }
  if (grouping.sets.size() > 1) add_plain_key(table, "weir_set", pg::value_type(INT4OID));
  table.hidden_column = add_column(table, "weir_hidden", pg::value_type(INT2OID));
  add_state(table, grouping.deadlines.size());
  return table;
}

TableLayout partitions_layout(const Partitioning& partitioning, int number) {
  TableLayout table;
  table.purpose = psprintf("partitions%d", number);
  for (const pg::KeyType& type : partitioning.keys)
    add_key(table, add_column(table, "key", type.value), type);
  add_state(table, partitioning.deadlines);
  return table;
}

TableLayout values_layout(const AggregateCall& call, bool retracts, int number) {
  TableLayout table;
  table.purpose = psprintf("values%d", number);
  table.by_group = true;
  add_plain_key(table, "group_id", pg::value_type(INT8OID));
  for (const pg::KeyType& type : call.distinct) {
    add_key(table, add_column(table, "value", type.value), type);
  }
  if (call.method == pg::AggregateMethod::kCounts) {
    add_plain_key(table, "value", pg::value_type_of(static_cast<Expr*>(linitial(call.inputs))));
  }
  if (call.method == pg::AggregateMethod::kCounts || retracts)
    table.state_column = add_column(table, "count", pg::value_type(BYTEAOID));
  choose_indexes(table);
  return table;
}

GroupLayout& add_grouping(Layout& layout, const Grouping& grouping,
                          const pg::Array<Output>& outputs) {
  using Method = pg::AggregateMethod;
  int earlier_values = 0;
  for (const GroupLayout& earlier : layout.groups) earlier_values += earlier.values.size();
  GroupLayout& groups = layout.groups.push_back({groups_layout(grouping, outputs), {}});
  groups.has_ids = grouping.output_id_column >= 0;
  for (const AggregateCall& call : grouping.aggregates) {
    if (!call.distinct.empty() || call.method == Method::kCounts) {
      groups.values.push_back(
          values_layout(call, grouping.retracts, earlier_values + groups.values.size()));
    }
    layout.has_inputs |= call.method == Method::kReplay;
    // Where rows can leave, mode() has a tree of its counts.
    layout.has_nodes |=
        call.method == Method::kTree ||
        (call.method == Method::kCounts && call.direct_arguments == NIL && grouping.retracts);
    groups.replays |= is_replayed(call);
    groups.has_ids |= call.method == Method::kReplay || !groups.values.empty();
  }
  return groups;
}

}  // namespace

bool is_replayed(const AggregateCall& call) {
  return call.method == pg::AggregateMethod::kReplay ||
         (call.method == pg::AggregateMethod::kTree && !pg::can_merge(call.aggref));
}

const Layout* make_layout(const Plan& plan) {
  auto* layout = pg::make<Layout>();
  for (const Stage& stage : plan.stages) {
    if (const Grouping* inner = stage.as<Grouping>())
      add_grouping(*layout, *inner, inner->outputs).table.purpose =
          psprintf("groups%d", inner->number);
  }
  layout->result = plan.grouping != nullptr
                       ? add_grouping(*layout, *plan.grouping, plan.outputs).table
                       : outputs_layout(plan.outputs);
  for (int i = 0; i < plan.outputs.size(); ++i)
    layout->result.columns[i].keeps_domain = is_copied_column(plan, plan.outputs[i]);
  if (plan.retracts)
    layout->result.id_column = add_column(layout->result, "weir_row", pg::value_type(INT8OID));
  if (plan.ttl_output >= 0) layout->result.deadline_columns.push_back(plan.ttl_output);
  for (const Partitioning& partitioning : plan.partitionings)
    layout->partitions.push_back(partitions_layout(partitioning, layout->partitions.size()));
  layout->has_queues = plan.queues > 0;
  layout->tables = plan.tables;
  return layout;
}

}  // namespace weir::plan
