// changes(x), as it is stored: SELECT ... FROM x, weir.changes(). See ddl/changes_syntax.h.
#pragma once

#include "pg/server.h"

namespace weir::plan {

// The relation whose changes the query is, or InvalidOid if it is any other query.
Oid changed_relation(const Query* query);

// Refuses a relation of which the current user may not see every row.
void check_may_follow(Oid relation);

}  // namespace weir::plan
