// The tables that hold a plan's result and state, and the SQL that creates and reads them.
#pragma once

#include "plan/plan.h"

namespace weir::plan {

// A key of up to this many bytes goes into its table's btree. A longer one, or one of a type that
// has no order, is found by its hash instead, through an index of its own.
inline constexpr int kLongestIndexedKey = 2000;
inline constexpr int32 kIndexedKey = -1;  // in the hash column; a hash is never negative

// In the result table's column of that name.
enum class Hidden : int16 { kNo = 0, kByCondition = 1, kByError = 2 };

struct TableColumn {
  const char* name = nullptr;
  pg::ValueType type;

  // Otherwise a domain with constraints is stored as its base type. The column may hold nulls that
  // no value of the domain has, as an outer join's result may, and a restore would refuse them.
  bool keeps_domain = false;
};

// Columns count from 0, and -1 is one that the table does not have.
struct TableLayout {
  const char* purpose = nullptr;  // see catalog::storage_relation_name()
  pg::Array<TableColumn> columns;

  // No two rows have equal keys.
  pg::Array<int> key_columns;
  pg::Array<pg::KeyType> key_types;
  bool by_group = false;  // the first is a group's ID, with which both indexes begin
  bool has_btree = false;
  int hash_column = -1;

  int hidden_column = -1;
  int state_column = -1;

  // Times at which something is due to happen to the row, or null. Each has an index.
  pg::Array<int> deadline_columns;

  int id_column = -1;  // of a result whose rows can leave: their IDs or hashes, with an index
};

struct GroupLayout {
  // The outputs come first. There is a row for each group, shown or not, and its key is the
  // grouping's keys and, if there are several sets, the set's number.
  TableLayout table;

  // For each call that says DISTINCT or keeps counts, in their order: the inputs that it has seen,
  // by group ID. Counts are in the state column.
  pg::Array<TableLayout> values;

  bool has_ids = false;
  bool replays = false;  // one of its calls is_replayed()
};

struct Layout {
  TableLayout result;                 // that of the plan's grouping, or else just the outputs
  pg::Array<GroupLayout> groups;      // by Grouping::number
  pg::Array<TableLayout> partitions;  // for each Partitioning

  // The tables that all operators share; see retained_inputs.h, aggregate_tree.h and row_queue.h.
  bool has_inputs = false;
  bool has_nodes = false;
  bool has_queues = false;

  pg::Array<StateTable> tables;
};

// Whether a call's value is computed from all of its inputs.
bool is_replayed(const AggregateCall& call);

const Layout* make_layout(const Plan& plan);

// The name of a table's btree, or of the index of its hashes.
const char* index_name(const char* storage, const TableLayout& table, bool of_hashes);

const char* deadline_index_name(const char* storage, const TableLayout& table, int deadline);
const char* id_index_name(const char* storage, const TableLayout& table);

// The purposes of one of Plan::tables, and of one of its indexes.
const char* state_purpose(int table);
const char* state_purpose(int table, int index);

const char* create_tables_sql(const Layout& layout, const char* storage);

// The SELECT of the view that users read.
const char* result_sql(const Plan& plan, const Layout& layout, const char* storage);

}  // namespace weir::plan
