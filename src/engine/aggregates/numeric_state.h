// The serial form of the server's own states for sums and variances of numerics: a count, and then
// one sum or two. The server reads them on trust, since it never gets one from outside.
#pragma once

#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine {

// Throws CorruptData unless each sum is a number that the server's arithmetic can take.
void check_numeric_state(std::string_view serial, int sums);

}  // namespace weir::engine
