// As compat.h, for the privileges that a query needs on its relations.
#pragma once

#include "pg/nodes.h"

extern "C" {
#include "executor/executor.h"
}

namespace weir::pg {

// A Permission has a relid, and the requiredPerms and selectedCols of one use of that relation.
// permissions_in() takes the arguments of an ExecutorCheckPerms_hook.
#if PG_VERSION_NUM >= 160000
using Permission = RTEPermissionInfo;
inline const List* permissions_of(const Query* query) { return query->rteperminfos; }
inline const List* permissions_in(const List* /*range_table*/, const List* list, bool) {
  return list;
}
inline void check_permissions(const Query* query) {
  ExecCheckPermissions(query->rtable, query->rteperminfos, true);
}
#else
using Permission = RangeTblEntry;
inline const List* permissions_of(const Query* query) { return query->rtable; }
inline const List* permissions_in(const List* range_table, bool) { return range_table; }
inline void check_permissions(const Query* query) { ExecCheckRTPerms(query->rtable, true); }
#endif

}  // namespace weir::pg
