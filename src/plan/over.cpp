#include "plan/over.h"

#include "plan/sources.h"

namespace weir::plan {

void plan_over(Flow& /*flow*/, Over& /*over*/) { refuse("OVER", "It is not available yet."); }

}  // namespace weir::plan
