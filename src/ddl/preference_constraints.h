// Checks each new CHECK PREFERRING, and gives it its triggers (runtime/ranking/dominated_rows.h).
// They are internal, so a dump has only the constraint, and restoring that makes them again.
#pragma once

#include "ddl/command.h"

namespace weir::ddl {

// From the object access hook.
void note_new_constraint(Oid constraint);
void check_may_inherit(Oid child);

// After each command.
void enforce_new_preferences(const Command& command);

}  // namespace weir::ddl
