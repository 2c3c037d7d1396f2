// A running query's snapshot holds back vacuum in the whole database. One that reads no relation
// has no need of it between rows, and can do without while it waits. All of it raises.
#pragma once

#include "pg/server.h"

extern "C" {
#include "executor/execdesc.h"
#include "utils/resowner.h"
}

namespace weir::pg {

class IdleSnapshot {
 public:
  // One that does nothing.
  IdleSnapshot() = default;

  // Just after ExecutorStart(), for a query none of whose nodes keeps the snapshot or any row that
  // was read under it.
  explicit IdleSnapshot(QueryDesc* query) : query_(query), owner_(CurrentResourceOwner) {}

  // For the client's query, if this call is all that it consists of.
  static IdleSnapshot of_lone_call(FunctionCallInfo call);

  // Gives up the snapshot if the query is sending to the client at READ COMMITTED.
  void release();

  // Gives the query a new one, if it gave up its own. Not needed after an error.
  void retake();

 private:
  QueryDesc* query_ = nullptr;
  ResourceOwner owner_ = nullptr;
  bool is_released_ = false;
  bool has_portal_snapshot_ = false;
};

}  // namespace weir::pg
