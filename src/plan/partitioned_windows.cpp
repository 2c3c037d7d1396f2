#include "plan/partitioned_windows.h"

#include "plan/sources.h"

namespace weir::plan {

void plan_sessions(Flow& /*flow*/, const Window& window) {
  refuse(window.call.name, "It is not available yet.");
}

void plan_count_window(Flow& /*flow*/, const Window& window) {
  refuse(window.call.name, "It is not available yet.");
}

}  // namespace weir::plan
