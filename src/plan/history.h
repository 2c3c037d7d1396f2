// How much of a stream's past a plan needs.
#pragma once

#include "plan/plan.h"

namespace weir::plan {

// The events that a stream no longer has.
struct Gone {
  int64 latest = engine::kNever;  // the greatest of their times
  int64 followers = 0;            // how many events have come after them
};

// Whether the result and the state are sure to be the same without them, once the stream has
// reached `now`: a moving window or a ttl has dropped all that they added.
bool has_forgotten(const Plan& plan, const Input& input, Gone gone, engine::Time now);

// Whether it keeps nothing from one step to the next.
bool is_stateless(const Stage& stage);

}  // namespace weir::plan
