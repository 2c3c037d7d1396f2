// The planner's hook: what of ours has to be rewritten before the server can plan a query.
#pragma once

namespace weir::ddl {

// Called while the library is preloaded.
void install_planner_hook();

}  // namespace weir::ddl
