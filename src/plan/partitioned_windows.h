// The windows that keep a state for each partition: sessions, and those that count rows.
#pragma once

#include "plan/flow.h"

namespace weir::plan {

struct Counting {};
struct Sessions {};
struct PartitionRows {};

void plan_sessions(Flow& flow, const Window& window);
void plan_count_window(Flow& flow, const Window& window);

}  // namespace weir::plan
