// Where a view's new query starts in each of its streams, and whether it thereby misses events.
//
// The view has been given the events from `next − events_in` of each position on: that is where its
// CREATE or its last TRUNCATE put it. The new query is owed the same.
#pragma once

#include "catalog/progress.h"
#include "plan/plan.h"

namespace weir::ddl {

enum class StartAt { kSamePoint, kEarliest, kLatest };

struct ReplayStart {
  // One for each stream. Events that it is owed and that are gone count among `events_in`.
  pg::Array<catalog::Position> positions;

  bool skips_read_events = false;  // some that the old query has read are not played again

  // A stream whose missing events the query needs, and their number.
  Oid lacking = InvalidOid;
  int64 missing = 0;
};

// Keeps the streams' tails in place until the transaction ends. `options` are the new ones.
ReplayStart find_replay_start(Oid view, const plan::Plan& plan, const catalog::ViewOptions& options,
                              StartAt at);

}  // namespace weir::ddl
