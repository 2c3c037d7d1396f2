// A model's MiningSchema: which fields it reads, and what becomes of missing, invalid and outlying
// values on their way in.
#pragma once

#include "engine/models/scope.h"

namespace weir::engine::models {

// Defines the active fields in `scope`. They come from `outer` or, if that is null, are the inputs
// of the whole document. Returns the MiningField of the target, or null.
const Element* compile_mining_schema(const Element& schema, Scope& scope, Scope* outer);

}  // namespace weir::engine::models
