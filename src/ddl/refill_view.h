// Fills the storage of a view's new query: from the events that are retained and, where those are
// not enough, from the state of the old query.
#pragma once

#include "catalog/view.h"
#include "ddl/replay_start.h"

namespace weir::ddl {

struct NewQuery {
  Oid view = InvalidOid;
  Oid definition = InvalidOid;
  const List* stored_options = NIL;
  catalog::ViewOptions options;
  const plan::Plan* plan = nullptr;
};

// Whether the old query gives what it would give under the new one's settings.
bool have_same_settings(const NewQuery& query);

// What may be lost: nothing; what is neither retained nor in the aggregates that stay; or those
// too, if they cannot be taken over.
enum class MayLose { kNothing, kGoneEvents, kAggregates };

// Refuses to lose more than that. On return the old query is locked against steps,
// and the view's positions and dead letters are the new one's.
void refill_view(const NewQuery& query, StartAt at, MayLose may_lose, bool is_paused);

// After that: writes the rows that differ to the view's change log, if it has one.
void tell_followers(const NewQuery& query);

}  // namespace weir::ddl
