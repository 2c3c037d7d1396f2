// Which calls of the server's functions have a kernel, given the arguments that are constants.
#pragma once

#include "engine/kernels/function.h"
#include "pg/function_use.h"

namespace weir::pg {

// `function` is the server's own. Replaces it by what is faster, if anything is, and says whether
// that is a kernel. Throws.
bool specialize(const FunctionUse& use, const engine::Expressions& arguments,
                engine::FunctionPtr& function);
bool specialize(const CoerceViaIO& cast, engine::FunctionPtr& function);

}  // namespace weir::pg
