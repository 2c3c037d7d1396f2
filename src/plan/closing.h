// emit = 'final': nothing is shown before its window has closed.
#pragma once

#include "plan/flow.h"

namespace weir::plan {

// It has passed the windows that are closed.
inline constexpr engine::Horizon kClosed{engine::Horizon::Of::kWatermark, 1};

// For a group whose rows all come together, as those of a full batch do. No real time passes its
// deadline: it closes when its operator is next told the time, whatever that is.
inline constexpr engine::Horizon kWhenTold{engine::Horizon::Of::kWatermark, engine::kDawn};

// Whether rows that are equal in these two bounds have their windows close at the same time.
bool close_together(const Bound& one, const Bound& other);

// The key that is just this column, if there is one and it is in every grouping set.
const GroupKey* key_in_all_sets(const Grouping& grouping, int column);

// The bounds that a grouping passes on to the next. It may gain keys for their sake.
pg::Array<Bound> bounds_among_keys(Flow& flow, Grouping& grouping);

// Gives each group its window's deadline, or refuses a group that is in more than one window.
void close_groups(Flow& flow, Grouping& grouping);
bool closes(const Grouping& grouping);
bool closes_when_told(const Grouping& grouping);

}  // namespace weir::plan
