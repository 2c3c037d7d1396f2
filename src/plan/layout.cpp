#include "plan/layout.h"

#include <algorithm>

#include "catalog/schema.h"
#include "pg/expression_compiler.h"

extern "C" {
#include "catalog/heap.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"
}

namespace weir::plan {
namespace {

// A view may have a column called xmin, but a table may not. For the other, see result_sql().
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
           stage.as<Grouping>() != nullptr || stage.as<Over>() != nullptr;
  });
  if (adds_nulls) return false;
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

bool is_stored_as_base(const TableColumn& column) {
  return !column.keeps_domain && column.type.type != column.type.base &&
         DomainHasConstraints(column.type.type);
}

const char* type_name(Oid type, int32 typmod) {
  return format_type_extended(type, typmod, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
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

const char* column_name(const TableLayout& table, int column) {
  return quote_identifier(table.columns[column].name);
}

// A condition on the hash column. Both are written so that, before there are statistics, the
// planner takes most keys to be short.
const char* key_is(const TableLayout& table, bool hashed) {
  const char* column = column_name(table, table.hash_column);
  return hashed ? psprintf("%s BETWEEN 0 AND %d", column, PG_INT32_MAX)
                : psprintf("%s < 0", column);
}

void append_table(StringInfo sql, const TableLayout& table, const char* storage) {
  const char* name = catalog::qualified_storage_name(storage, table.purpose);
  appendStringInfo(sql, "CREATE TABLE %s (", name);
  for (int i = 0; i < table.columns.size(); ++i) {
    pg::ValueType type = table.columns[i].type;
    if (is_stored_as_base(table.columns[i]))
      type.type = getBaseTypeAndTypmod(type.type, &type.typmod);
    appendStringInfo(sql, "%s%s %s", i == 0 ? "" : ", ", column_name(table, i),
                     type_name(type.type, type.typmod));
    if (OidIsValid(type.collation)) {
      appendStringInfo(sql, " COLLATE %s", generate_collation_name(type.collation));
    }
  }
  // A step may update every row of a page, and the new versions should fit beside the old.
  appendStringInfo(sql, ") USING heap%s;",
                   table.state_column >= 0 ? " WITH (fillfactor = 45)" : "");

  if (table.has_btree) {
    appendStringInfo(sql, "CREATE INDEX %s ON %s (",
                     quote_identifier(index_name(storage, table, false)), name);
    for (int i = 0; i < table.key_columns.size(); ++i) {
      appendStringInfo(sql, "%s%s", i == 0 ? "" : ", ", column_name(table, table.key_columns[i]));
    }
    appendStringInfo(sql, ")%s;",
                     table.hash_column < 0 ? "" : psprintf(" WHERE %s", key_is(table, false)));
  }
  if (table.hash_column >= 0) {
    appendStringInfo(sql, "CREATE INDEX %s ON %s (%s%s) WHERE %s;",
                     quote_identifier(index_name(storage, table, true)), name,
                     table.by_group ? "group_id, " : "", column_name(table, table.hash_column),
                     key_is(table, true));
  }
  for (int i = 0; i < table.deadline_columns.size(); ++i) {
    appendStringInfo(sql, "CREATE INDEX %1$s ON %2$s (%3$s) WHERE %3$s IS NOT NULL;",
                     quote_identifier(deadline_index_name(storage, table, i)), name,
                     column_name(table, table.deadline_columns[i]));
  }
  if (table.id_column >= 0) {
    appendStringInfo(sql, "CREATE INDEX %s ON %s (%s);",
                     quote_identifier(id_index_name(storage, table)), name,
                     column_name(table, table.id_column));
  }
}

void append_order(StringInfo sql, const Plan& plan, const TableLayout& table) {
  for (int i = 0; i < plan.order.size(); ++i) {
    const SortGroupClause* clause = plan.order[i].clause;
    List* name = NIL;
    List* arguments = NIL;
    format_operator_parts(clause->sortop, &name, &arguments, false);
    appendStringInfo(sql, "%s r.%s USING OPERATOR(%s.%s) NULLS %s", i == 0 ? " ORDER BY" : ",",
                     column_name(table, plan.order[i].output),
                     quote_identifier(static_cast<char*>(linitial(name))),
                     static_cast<char*>(lsecond(name)), clause->nulls_first ? "FIRST" : "LAST");
  }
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
  if (plan.id_column >= 0)
    layout->result.id_column = add_column(layout->result, "weir_row", pg::value_type(INT8OID));
  for (const Partitioning& partitioning : plan.partitionings)
    layout->partitions.push_back(partitions_layout(partitioning, layout->partitions.size()));
  layout->has_queues = plan.queues > 0;
  return layout;
}

const char* index_name(const char* storage, const TableLayout& table, bool of_hashes) {
  return psprintf("%s$%s", catalog::storage_relation_name(storage, table.purpose),
                  of_hashes ? "hash" : "key");
}

const char* deadline_index_name(const char* storage, const TableLayout& table, int deadline) {
  return psprintf("%s$due%d", catalog::storage_relation_name(storage, table.purpose), deadline);
}

const char* id_index_name(const char* storage, const TableLayout& table) {
  return psprintf("%s$row", catalog::storage_relation_name(storage, table.purpose));
}

const char* create_tables_sql(const Layout& layout, const char* storage) {
  StringInfo sql = makeStringInfo();
  append_table(sql, layout.result, storage);
  for (const GroupLayout& groups : layout.groups) {
    if (groups.table.purpose != nullptr) append_table(sql, groups.table, storage);
    for (const TableLayout& table : groups.values) append_table(sql, table, storage);
  }
  for (const TableLayout& table : layout.partitions) append_table(sql, table, storage);

  const auto append_shared = [&](const char* purpose, const char* columns, const char* key,
                                 const char* options = "") {
    appendStringInfo(sql,
                     "CREATE TABLE %1$s (%2$s) USING heap%5$s; CREATE INDEX %3$s ON %1$s (%4$s);",
                     catalog::qualified_storage_name(storage, purpose), columns,
                     quote_identifier(psprintf("%s$%s$key", storage, purpose)), key, options);
  };
  if (layout.has_inputs) {
    append_shared("inputs",
                  "group_id bigint NOT NULL, aggregate bigint NOT NULL, part bigint NOT NULL,"
                  " batch bytea NOT NULL",
                  "group_id, aggregate, part");
  }
  if (layout.has_nodes) append_shared("nodes", "id bigint NOT NULL, node bytea NOT NULL", "id");
  if (layout.has_queues) {
    append_shared("queues",
                  "queue bigint NOT NULL, partition bigint NOT NULL, next_key bigint NOT NULL,"
                  " serial bigint NOT NULL, batch bytea NOT NULL",
                  "queue, partition, next_key, serial", " WITH (toast_tuple_target = 8160)");
  }
  return sql->data;
}

const char* result_sql(const Plan& plan, const Layout& layout, const char* storage) {
  const TableLayout& table = layout.result;
  const char* name = catalog::qualified_storage_name(storage, nullptr);
  StringInfo sql = makeStringInfo();
  appendStringInfoString(sql, "SELECT");
  for (int i = 0; i < plan.outputs.size() && plan.outputs[i].name != nullptr; ++i) {
    const char* value = psprintf("r.%s", column_name(table, i));
    if (is_stored_as_base(table.columns[i])) {
      // A subquery with no row is a null of the domain's type that no constraint has seen.
      value = psprintf("(SELECT %1$s::%2$s WHERE num_nonnulls(%1$s) = 1)", value,
                       type_name(table.columns[i].type.type, -1));
    }
    appendStringInfo(sql, "%s %s AS %s", i == 0 ? "" : ",", value,
                     quote_identifier(plan.outputs[i].name));
  }
  if (table.has_btree && table.hash_column >= 0) {
    // Read in two parts, so that a lookup can use the btree, which lacks the long keys. With the
    // condition outside the UNION, the planner can use it for joins too.
    appendStringInfo(sql,
                     " FROM (SELECT *, false AS \"weir$long\" FROM %1$s"
                     "  UNION ALL SELECT *, true FROM %1$s) r"
                     " WHERE CASE WHEN \"weir$long\" THEN %2$s ELSE %3$s END AND",
                     name, key_is(table, true), key_is(table, false));
  } else {
    // The subquery keeps the server from taking the view for an updatable one.
    appendStringInfo(sql, " FROM (SELECT * FROM %s) r%s", name,
                     table.hidden_column >= 0 ? " WHERE" : "");
  }
  if (table.hidden_column >= 0)
    appendStringInfo(sql, " %s < 1", column_name(table, table.hidden_column));
  append_order(sql, plan, table);
  return sql->data;
}

}  // namespace weir::plan
