// LIKE with a constant pattern, under a collation for which equal texts have equal bytes.
#pragma once

#include <string_view>

#include "engine/kernels/unary_kernel.h"

namespace weir::engine {

// Unless the text is in UTF-8, each of its bytes must be a character.
UnaryKernel like_kernel(std::string_view pattern, bool negated, bool is_utf8);

}  // namespace weir::engine
