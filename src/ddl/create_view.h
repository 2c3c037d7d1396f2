// What CREATE VIEW needs beside the entry points in command.h.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

// Called when the server has stored a rule. A name may have come to mean another view while the
// statement waited for a lock; this refuses to replace such a one under a continuous query.
void check_new_rule(Oid rule);

}  // namespace weir::ddl
