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

// Refuses to lose history, unless that is allowed. On return the old query is locked against steps,
// and the view's positions and dead letters are the new one's.
void refill_view(const NewQuery& query, StartAt at, bool allow_partial, bool is_paused);

// After that: writes the rows that differ to the view's change log, if it has one.
void tell_followers(const NewQuery& query);

}  // namespace weir::ddl
