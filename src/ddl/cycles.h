// Refuses queries whose rows would come back to them: through streams, tables that are followed
// with changes() or that push their rows on, and continuous views. What a trigger or a function
// writes cannot be known.
#pragma once

#include "ddl/command.h"

namespace weir::ddl {

// Two transactions could each make one half of a cycle.
void wait_for_other_definitions();

// For a table whose rows now also go elsewhere.
void check_no_cycle_through(Oid table);

// For a continuous view or a transform that has just been defined.
void check_no_cycle(Oid query);

// After any statement: it may have replaced a continuous view, or attached a partition.
void check_new_cycles(const Command& command);

}  // namespace weir::ddl
