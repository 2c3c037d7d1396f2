// The server's own evaluation of one node, row by row, over arguments that are computed a batch at
// a time. Both kinds keep pointers into the tree, and both throw.
#pragma once

#include <span>

#include "engine/kernels/function.h"
#include "pg/function_use.h"
#include "pg/workspace.h"

namespace weir::pg {

// Calls a function, which does not return a set, through the function manager.
engine::FunctionPtr make_server_call(const FunctionUse& use, Workspace& workspace);

// Runs a node of any kind in the executor's interpreter. Argument i takes the place of the subtree
// inputs[i]; see interpreter_inputs().
engine::FunctionPtr make_interpreter(Expr* node, std::span<Expr* const> inputs,
                                     Workspace& workspace);

}  // namespace weir::pg
