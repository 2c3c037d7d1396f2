// Questions about relation locks. All of it raises.
#pragma once

#include "pg/compat.h"

namespace weir::pg {

struct RelationLock {
  Oid relation = InvalidOid;
  LOCKMODE mode = NoLock;

  bool operator==(const RelationLock&) const = default;
};

inline LOCKTAG relation_tag(Oid relation) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, relation);
  return tag;
}

// Whether this transaction keeps others from taking the lock.
inline bool stands_in_way_of(RelationLock lock) {
  for (LOCKMODE mode = AccessShareLock; mode <= AccessExclusiveLock; ++mode) {
    if (DoLockModesConflict(mode, lock.mode) && holds_lock(relation_tag(lock.relation), mode)) {
      return true;
    }
  }
  return false;
}

// Whether another transaction, prepared or not, may have written to the relation.
inline bool has_other_writers(Oid relation) {
  const LOCKTAG tag = relation_tag(relation);
  int count = 0;
  GetLockConflicts(&tag, ShareLock, &count);
  return count > 0;
}

}  // namespace weir::pg
