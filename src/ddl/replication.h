// Logical replication. A publication FOR ALL TABLES cannot leave out the internal tables, so a
// subscriber does: rows from another server would mix with those that its own worker writes.
#pragma once

namespace weir::ddl {

// After CREATE or ALTER SUBSCRIPTION. The server skips the changes of a table that is not listed.
void unsubscribe_internal_tables();

}  // namespace weir::ddl
