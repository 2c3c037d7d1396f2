// Planning: from a view's analyzed SELECT to operators and the tables that hold their state.
// Everything in this folder raises, and allocates in the current memory context.
//
// A plan is an immutable value; the runtime's operators own all state. It is never stored, but made
// again from the definition, so the same definition must always give the same tables.
//
//   scan -> stages -> [grouping -> final stages] -> outputs
//
// All operators share one numbering of columns, and expressions refer to them as described in
// pg/expression_compiler.h.
#pragma once

#include "pg/aggregates.h"
#include "pg/key_table.h"
#include "pg/memory.h"

namespace weir::plan {

struct ScanColumn {
  AttrNumber attribute = 0;
  int column = 0;
};

// A join of each event with a FROM item in which there is no stream.
struct Lookup {
  bool outer = false;
  bool anti = false;  // in a filter

  // A SELECT with the item as its FROM, and no targets yet. It, `conditions` and the expressions
  // below may hold both its Vars and references to the event's columns.
  Query* from = nullptr;
  List* conditions = NIL;

  struct Output {
    Expr* expression = nullptr;
    int column = 0;
  };
  pg::Array<Output> outputs;

  // The conditions again, sorted for a join with a hash table of the whole item. There are no keys
  // if that cannot be done.
  struct Key {
    Expr* of_event = nullptr;
    Expr* of_item = nullptr;
    pg::KeyType type;
  };
  pg::Array<Key> keys;
  List* item_conditions = NIL;
  Expr* residual = nullptr;  // over columns only
};

struct Stage {
  enum class Kind { kFilter, kCompute, kLookup };
  Kind kind = Kind::kFilter;
  Expr* expression = nullptr;
  int column = 0;            // that kCompute fills
  Lookup* lookup = nullptr;  // of kLookup; and of a kFilter that is a semi or anti join
};

struct GroupKey {
  Expr* expression = nullptr;
  pg::KeyType type;
  int column = 0;
};

struct AggregateCall {
  // Null for a column that depends on the keys, of which a group keeps the latest value.
  Aggref* aggref = nullptr;
  pg::AggregateMethod method = pg::AggregateMethod::kKernel;
  Expr* filter = nullptr;

  // `inputs` are what may have to be stored, and so have no anonymous records: ROW(a, b) is the two
  // inputs a and b. `arguments` put them together again, and refer to input i as column i.
  List* inputs = NIL;
  List* arguments = NIL;
  List* direct_arguments = NIL;  // over the keys

  pg::Array<pg::KeyType> distinct = {};  // for each input, if the call says DISTINCT
  bool merges = false;                   // its one input is a saved state
  int column = 0;
};

// The value of a GROUPING() call in each grouping set.
struct GroupingFunction {
  pg::Array<int32> by_set;
  int column = 0;
};

struct Grouping {
  pg::Array<GroupKey> keys;
  pg::Array<Bitmapset*> sets;  // of indexes into `keys`; a plain GROUP BY is one set
  pg::Array<AggregateCall> aggregates;
  pg::Array<GroupingFunction> functions;
  bool retracts = false;
  int id_column = -1;
};

struct Output {
  const char* name = nullptr;  // null for one that only serves ORDER BY
  pg::ValueType type;
  Expr* expression = nullptr;
  int key = -1;  // the grouping key that it is, if any
};

// A term of the outermost ORDER BY, which is applied when the view is read.
struct Order {
  int output = 0;
  SortGroupClause* clause = nullptr;
};

struct Plan {
  Oid stream = InvalidOid;
  pg::Array<pg::ValueType> columns;
  pg::Array<ScanColumn> scan;
  pg::Array<Stage> stages;
  Grouping* grouping = nullptr;
  pg::Array<Stage> final_stages;
  pg::Array<Output> outputs;
  pg::Array<Order> order;
  bool has_sorted_input = false;  // a subquery before the grouping says ORDER BY, which is ignored
};

// Refuses, with SQLSTATE 0A000, a query that cannot be maintained. It may scribble on the query.
const Plan* make_plan(Query* query);

// The plan of an existing continuous view, to look at and not to run. Constants are not folded, so
// no code of a user's runs, and any role may call this.
const Plan* outline_of(Oid view);

// Whether a query reads a stream, directly or through plain views.
bool reads_stream(Query* query);

}  // namespace weir::plan
