// Spares a costly function the rows that repeat another row's arguments.
#pragma once

#include "engine/kernels/function.h"

namespace weir::engine {

// `function` must not be volatile. If all of its arguments are constants it is computed once for a
// batch, and if all but one dictionary column are, once for each entry that a selected row uses. An
// entry that none uses is never computed, so it cannot raise.
FunctionPtr once_per_value(FunctionPtr function);

}  // namespace weir::engine
