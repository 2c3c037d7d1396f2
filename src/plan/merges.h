// The second pass for unions and joins. Each side is a Flow of its own, and the flow above starts
// from what they have in common.
#pragma once

#include "plan/branches.h"
#include "plan/flow.h"

namespace weir::plan {

void plan_union(Flow& flow, Union& merge);
void plan_join(Flow& flow, Join& join);

}  // namespace weir::plan
