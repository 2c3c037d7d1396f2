// What can be known of a call of a learner before it has any row.
#pragma once

#include "pg/server.h"

namespace weir::pg {

// If the aggregate is a learner, refuses a literal parameter that is out of range. Raises and
// throws.
void check_learner_parameter(const Aggref* aggref);

}  // namespace weir::pg
