// What a part of a query means, as a tree that is good for nothing but equal(). It is the same
// whatever the aliases, whichever other columns the query selects, and whatever columns its
// relations have gained. Equal meanings give equal values; the converse need not hold.
#pragma once

#include "pg/server.h"

namespace weir::plan {

// Of a whole SELECT, but for the names of its columns.
Node* meaning_of(Query* query);

// Of an expression, or a list of them, in a query.
Node* meaning_of(const void* expression, Query* query);

// Of its FROM and WHERE.
Node* meaning_of_source(Query* query);

// Whether a setting such as TimeZone may change its result.
bool may_read_settings(Query* query);

}  // namespace weir::plan
