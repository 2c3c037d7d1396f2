// The planner trusts a stream's constraints, but the server does not check a foreign table's rows
// against a new one. This does. All of it raises.
#pragma once

#include "pg/server.h"

namespace weir::stream {

// Its NOT NULL, valid CHECK and partition constraints, as expressions.
List* trusted_conditions(Oid stream);

// Fails if a retained event breaks a condition that is trusted now, and was not `before`.
void check_new_conditions(Oid stream, const List* before);

}  // namespace weir::stream
