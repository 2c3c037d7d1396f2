// The ttl of a result whose rows can also leave by themselves. Rows are deleted from the table as
// their times pass, and one that leaves afterwards is simply not found.
#pragma once

#include "runtime/operators.h"

namespace weir::runtime {

// Stands in for the sink.
OperatorPtr with_ttl(OperatorPtr sink, Context& context);

}  // namespace weir::runtime
