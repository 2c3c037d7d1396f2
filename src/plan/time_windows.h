// tumble(), hop(), tilt() and sliding().
#pragma once

#include "plan/flow.h"

namespace weir::plan {

void plan_fixed_windows(Flow& flow, const Window& window);
void plan_sliding_window(Flow& flow, const Window& window);

// Adds an Expiry, directly below the grouping or, if that is null, the outputs.
void expire_rows(Flow& flow, const Grouping* grouping, const char* name, int key,
                 engine::Horizon horizon);

}  // namespace weir::plan
