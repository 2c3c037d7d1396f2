// The constants of an expression, in the engine's terms. All of it throws.
#pragma once

#include <optional>

#include "engine/kernels/comparison_functions.h"
#include "engine/kernels/kernel.h"
#include "pg/server.h"

namespace weir::pg {

// The result holds its own copy of the value.
engine::ExpressionPtr compile_constant(const Const* constant);

// The elements of an array, or none unless it is a constant that is not null.
engine::Expressions compile_elements(const Expr* array);

// `x = ANY (elements)` or `x <> ALL (elements)` as a search. Gives null for any other comparison,
// and for types whose equal values may differ in their bits.
engine::FunctionPtr compile_in_list(const engine::Signature& comparison, bool any,
                                    const engine::Expressions& elements);

}  // namespace weir::pg
