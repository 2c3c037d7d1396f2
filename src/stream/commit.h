// What pg_weir does as any transaction ends: it stores the events that were written, and counts
// the changes that workers watch for.
#pragma once

#include "pg/server.h"

namespace weir::stream {

// Called while the library is preloaded. `before_commit` may raise.
void install_commit_callbacks(void (*before_commit)());

// Makes the worker read the streams and queries again if this transaction commits. `in_use`
// says that the change is a user's own, and so no restore is under way. Raises.
void note_definitions_changed(bool in_use = false);

// The same where only this query is created, changed or dropped.
void note_query_changed(Oid query, bool in_use = false);

// Makes the launcher look at the databases again if this transaction commits.
void note_databases_changed();

}  // namespace weir::stream
