// What pg_dump and a restore do to internal tables, and what keeps them from going wrong unnoticed.
#pragma once

#include "ddl/command.h"

namespace weir::ddl {

// After LOCK TABLE, as pg_dump runs it once it has its snapshot. Refuses to go on if retention has
// meanwhile truncated events that the snapshot would show.
void check_snapshot_has_its_events(const LockStmt* statement);

// Before a stream adopts its storage. If it is the first, forgets the streams that there once were.
void begin_restore();

// Whether this looks like a dump's script, run by a role that can restore it.
bool is_restoring();

// These refuse to load internal tables, or to set their sequences, under running queries.
void check_may_load(const CopyStmt* statement);
void check_may_load(const Query* query);

// Before the refresh that lets the worker start.
void end_restore();

}  // namespace weir::ddl
