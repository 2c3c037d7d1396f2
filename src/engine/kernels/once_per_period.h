// Spares a costly function of a time the rows that fall in the same day, hour, minute or second.
#pragma once

#include "engine/kernels/time_kernels.h"

namespace weir::engine {

// Argument number `varying` is a time, and the others are constants. The function must give the
// same for all times whose local times round down to the same multiple of `length`.
FunctionPtr once_per_period(FunctionPtr function, std::size_t varying, std::int64_t length,
                            ZoneSource zone);

}  // namespace weir::engine
