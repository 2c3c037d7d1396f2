// What a query can take over from the one that it replaces: the states of the aggregates that both
// have under the same FROM, WHERE and GROUP BY.
//
// If nothing below such a grouping keeps state, the retained events are first played for the new
// aggregates. Otherwise playing a part of them would give other rows than the old query had, so the
// state below is taken over too, and has to be stored in just the same way.
#pragma once

#include "plan/plan.h"

namespace weir::plan {

struct Bequest {
  const Grouping* from = nullptr;
  const Grouping* to = nullptr;

  // For each of the new grouping's, its index in the old. A call that is new has -1.
  pg::Array<int> keys = {};
  pg::Array<int> calls = {};
  pg::Array<int> deadlines = {};

  // Over the new keys: the terms of HAVING that are applied to events, and never met the old ones.
  List* conditions = NIL;

  // Whether the old query dropped groups that the new one keeps.
  bool lacks_groups = false;
};

struct Inheritance {
  const Plan* old_plan = nullptr;
  const Plan* new_plan = nullptr;
  pg::Array<Bequest> bequests = {};

  bool takes_all_state = false;  // that below the grouping too

  // Why there are such aggregates and yet no bequests, as a sentence; or null.
  const char* obstacle = nullptr;

  // Whether the new query then has all that it would have had, had it run from the start.
  [[nodiscard]] bool is_complete() const;
};

// Both plans are outlines. `same_ttl_column` says that these have the same meaning.
const Inheritance* find_inheritance(const Plan& old_plan, const Plan& new_plan,
                                    bool same_ttl_column);

}  // namespace weir::plan
