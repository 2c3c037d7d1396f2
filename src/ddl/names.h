// Looking at what a statement names without raising its errors, which the server does in its own
// order: after the check for a read-only transaction, and after event triggers.
#pragma once

#include "pg/server.h"

extern "C" {
#include "nodes/primnodes.h"
}

namespace weir::ddl {

// Whether a name's database and schema are within the caller's reach.
bool can_look_up(const RangeVar* name);

// As peek(), for a type.
Oid peek_type(List* name);

}  // namespace weir::ddl
