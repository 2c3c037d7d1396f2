// Two operators that stand around a lookup. They time it, and take rows past it when an assistant
// has done it for them; see errands.h.
#pragma once

#include <functional>

#include "runtime/operators.h"

namespace weir::runtime {

// The stage's lookup, or null.
const plan::Lookup* lookup_of(const plan::Stage& stage);

// Adds the three, last to first. `make` makes the lookup's own operator, given its next.
void add_with_bypass(const plan::Stage& stage, const std::function<OperatorPtr(Operator&)>& make,
                     Operator& next, Context& context, std::vector<OperatorPtr>& operators);

}  // namespace weir::runtime
