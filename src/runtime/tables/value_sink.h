// The last operator of a plan that has no grouping, and whose rows leave by value.
#pragma once

#include "runtime/operators.h"

namespace weir::runtime {

OperatorPtr make_value_sink(Context& context);

}  // namespace weir::runtime
