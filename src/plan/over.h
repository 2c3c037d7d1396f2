// Window functions (OVER) on a stream.
#pragma once

#include "plan/flow.h"

namespace weir::plan {

struct Over {};

void plan_over(Flow& flow, Over& over);

}  // namespace weir::plan
