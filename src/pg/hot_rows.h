// Rows that are updated many times a second. An old snapshot anywhere keeps all of their versions,
// and the usual ways to a row would pass each of those. All of it raises.
#pragma once

#include "pg/rows.h"

namespace weir::pg {

// Like CatalogTupleUpdate(), for a row whose unique keys stay the same, and so need no check.
void update_with_same_keys(Relation table, ItemPointerData old, HeapTuple row);

// Where the version that the snapshot sees is, by way of an earlier one. Any place will do, and the
// result is only a guess (guessed_row.h).
ItemPointerData follow_updates(Relation table, ItemPointerData place, Snapshot snapshot);

// A scan under this gives some version of every row that any snapshot can see.
Snapshot any_version_in(Oid table);

}  // namespace weir::pg
