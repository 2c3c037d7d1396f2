// Whether one plan can go on from the tables of another.
#pragma once

#include "plan/plan.h"

namespace weir::plan {

// For outlines whose last groupings have the same FROM, WHERE and GROUP BY: whether all that they
// keep below those is the same, and is stored in the same way. In doubt, it is not.
bool stores_alike(const Plan& one, const Plan& other);

}  // namespace weir::plan
