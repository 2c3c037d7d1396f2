// Finding an index of an internal table by its name.
#pragma once

#include "catalog/schema.h"

extern "C" {
#include "storage/lmgr.h"
}

namespace weir::catalog {

// Locks the table first, for until then REINDEX CONCURRENTLY may retire the index of that name.
inline Oid internal_index(Oid table, const char* name) {
  LockRelationOid(table, AccessShareLock);
  return internal_relation(name);
}

}  // namespace weir::catalog
