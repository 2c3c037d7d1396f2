// Sums the changes of a step by value, and passes on what is left when it is flushed, or when its
// memory is full. So what follows sees no row that was there only for a part of the step.
#pragma once

#include "runtime/operators.h"

namespace weir::runtime {

OperatorPtr make_net_changes(const Bitmapset* columns, Operator& next, Context& context);

}  // namespace weir::runtime
