// The table side of a continuous query, as SELECTs for the server to plan and run.
#pragma once

#include "plan/plan.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace weir::plan {

// A SELECT of nothing from one of a query's FROM items, or from nothing if both are null. The item
// keeps its range table indexes, and the role whose privileges it is read with.
Query* select_from(const Query* query, Node* item);

// The same from a subquery, whose range table index is 1.
Query* select_from_subquery(Query* subquery, const char* name, bool is_lateral);

// The column that holds the value of an expression over the lookup's item.
Expr* lookup_column(Plan& plan, Lookup& lookup, Expr* expression);

void choose_hash_keys(Plan& plan, Lookup& lookup);

// All of the item's rows: the keys, then the outputs.
Query* load_query(const Lookup& lookup);

// A query over a batch of events, which it reads from a tuplestore of this name: a row's place in
// the batch, and then the columns that the query refers to.
inline constexpr const char* kBatchRelation = "weir_batch";

struct BatchQuery {
  Query* query = nullptr;  // its first target is the place
  pg::Array<int> columns;
  TupleDesc batch_descriptor = nullptr;
  bool is_volatile = false;
};

// The matches of each event, in the order of the events.
BatchQuery probe_query(const Plan& plan, const Lookup& lookup);

// The events for which a condition holds, and an expression's value for each; both in any order.
BatchQuery filter_query(const Plan& plan, Expr* condition);
BatchQuery value_query(const Plan& plan, Expr* expression);

// A copy of one of the above, with its views and policies written out.
Query* rewritten(const Query* query, double events = 0);

// The server's plan for one of the above. A BatchQuery is planned for about `events` of them.
struct PlannedSelect {
  PlannedStmt* statement = nullptr;
  bool is_mutable = false;  // its rows can change although no table is written
};
PlannedSelect plan_select(const Query* query, double events = 0);

}  // namespace weir::plan
