#include "pg/idle_snapshot.h"

#include <utility>

extern "C" {
#include "access/xact.h"
#include "tcop/pquery.h"
#include "utils/snapmgr.h"
}

namespace weir::pg {

IdleSnapshot IdleSnapshot::of_lone_call(FunctionCallInfo call) {
  QueryDesc* query = ActivePortal == nullptr ? nullptr : ActivePortal->queryDesc;
  if (query == nullptr || call->flinfo == nullptr || query->plannedstmt->subplans != NIL) return {};
  const Plan* plan = query->plannedstmt->planTree;
  if (!IsA(plan, Result) || plan->lefttree != nullptr || list_length(plan->targetlist) != 1)
    return {};
  const void* only = static_cast<const TargetEntry*>(linitial(plan->targetlist))->expr;
  return only == call->flinfo->fn_expr ? IdleSnapshot(query) : IdleSnapshot();
}

void IdleSnapshot::release() {
  if (query_ == nullptr || IsolationUsesXactSnapshot() || CurrentResourceOwner != owner_) return;
  const CommandDest target = query_->dest->mydest;
  if (target != DestRemote && target != DestRemoteExecute && target != DestCopyOut) return;

  // The query and its executor have each registered it, and it is the active one. Any further use
  // would be by someone whom we could not give the new one.
  Snapshot snapshot = query_->snapshot;
  if (snapshot != query_->estate->es_snapshot || snapshot != GetActiveSnapshot() ||
      snapshot->regd_count != 2 || snapshot->active_count != 1) {
    return;
  }
  PopActiveSnapshot();
  UnregisterSnapshot(std::exchange(query_->snapshot, InvalidSnapshot));
  UnregisterSnapshot(std::exchange(query_->estate->es_snapshot, InvalidSnapshot));

  // COPY runs its query under a second one.
  has_portal_snapshot_ = target == DestCopyOut && ActivePortal != nullptr &&
                         ActivePortal->commandTag == CMDTAG_COPY && ActiveSnapshotSet() &&
                         ActivePortal->portalSnapshot == GetActiveSnapshot();
  if (has_portal_snapshot_) {
    PopActiveSnapshot();
    ActivePortal->portalSnapshot = nullptr;
  }
  InvalidateCatalogSnapshot();
  is_released_ = true;
}

void IdleSnapshot::retake() {
  if (!std::exchange(is_released_, false)) return;
  if (has_portal_snapshot_) {
    PushActiveSnapshotWithLevel(GetTransactionSnapshot(), ActivePortal->createLevel);
    ActivePortal->portalSnapshot = GetActiveSnapshot();
  }
  PushActiveSnapshot(GetTransactionSnapshot());
  query_->snapshot = RegisterSnapshot(GetActiveSnapshot());
  query_->estate->es_snapshot = RegisterSnapshot(GetActiveSnapshot());
}

}  // namespace weir::pg
