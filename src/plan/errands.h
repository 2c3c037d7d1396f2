// The parts of a plan that another process can compute: expressions and lookups whose values depend
// on one event alone, and on the tables. See runtime/workers/split.h.
#pragma once

#include "plan/plan.h"

namespace weir::plan {

struct Errand {
  const void* source = nullptr;  // the plan's Expr or Lookup

  // Does it, when run alone: a Filter, a Compute or a Lookup.
  Stage stage;

  // It is for the events that this earlier errand keeps, or for all.
  int after = -1;

  struct Fill {
    int column = 0;
    engine::Layout layout;
  };
  pg::Array<Fill> fills = {};
};

// Those over the events of one stream, in an order in which they can be done.
struct Errands {
  pg::Array<ScanColumn> scan;  // with the stream's attributes
  pg::Array<Errand> errands;

  // Equal in two processes if they have made the same of the query.
  uint64 fingerprint = 0;
};

// Two columns beyond the plan's own. The first has each row's event, by its place in the stream's
// batch. The second takes the value of an expression that fills no column of the plan.
inline int origin_column(const Plan& plan) { return plan.columns.size(); }
inline int spare_column(const Plan& plan) { return plan.columns.size() + 1; }

// Call it as the query's owner.
const Errands* find_errands(const Plan& plan, Oid stream);

}  // namespace weir::plan
