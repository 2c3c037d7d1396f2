// When and how a grouping over a hopping or sliding window is fed from Panes.
#pragma once

#include "plan/flow.h"

namespace weir::plan {

// Whether all of its aggregates can be merged from parts, in any order.
bool can_use_panes(const Grouping& grouping);

// The grouping's inputs have been computed.
void use_panes_for_sliding(Flow& flow, Grouping& grouping, int pane, engine::Horizon horizon);

// Does nothing unless there is a hop below, and only the grouping's keys need its windows.
void use_panes_for_hop(Flow& flow, Grouping& grouping);

}  // namespace weir::plan
