// Later versions of the server put more into an analyzed query. From 16, a column names the outer
// joins that can make it null. From 18, a grouped query reads its keys from a relation of their
// own. Both go wrong when an expression moves, and make equal expressions differ, so that a
// definition could plan to other tables after an upgrade.
//
// So our planner works on the plain form, which has neither. These change a query and all the
// queries in it, in place, and raise.
#pragma once

#include "pg/server.h"

namespace weir::pg {

void to_plain_form(Query* query);

// For the server's planner. No part of the tree may be shared.
void to_server_form(Query* query);

}  // namespace weir::pg
