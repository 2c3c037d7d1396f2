// Casts of a text, as in (document ->> 'count')::int. They take only the plainest spelling: digits,
// perhaps after a minus sign, and for a numeric or a double perhaps with a point among them.
#pragma once

#include "engine/kernels/kernel.h"
#include "engine/kernels/unary_kernel.h"

namespace weir::engine {

// To an integer type, a double or a numeric.
UnaryKernel text_cast_kernel(Scalar type);

}  // namespace weir::engine
