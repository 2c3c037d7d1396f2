// Making a query do for each value of some keys what it did for all its rows.
#pragma once

#include <optional>

#include "pg/nodes.h"

namespace weir::plan {

bool has_limit(const Query* query);

// The value of a LIMIT or an OFFSET, if it is a constant and not null.
std::optional<int64> constant_count(Node* count);

// Whether it has a grouping, DISTINCT, OVER, LIMIT or PREFERRING.
bool mixes_rows(const Query* query);

// Whether its own FROM has tumble() or one of its kin, or is a MATCH_RECOGNIZE.
bool has_window(const Query* query);

// `keys` are among its targets, of which none is junk. The result has them in the same places.
Query* partitioned_by(Query* query, const List* keys);

}  // namespace weir::plan
