// A restore under another default collation. Results and states that were computed by the old order
// of text do not fit the new, and no index build mends them.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

// At the end of a restore: pauses the queries that have such state, with that as their error.
void pause_queries_of_other_collation();

// Whether that has happened to a query, and nobody has resumed it since.
bool is_of_other_collation(Oid query);

}  // namespace weir::ddl
