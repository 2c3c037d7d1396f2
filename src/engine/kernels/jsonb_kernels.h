// Kernels that read a jsonb. Its layout is private to the server, but lies on disk and so does not
// change.
#pragma once

#include <string>
#include <vector>

#include "engine/kernels/kernel.h"
#include "engine/kernels/unary_kernel.h"

namespace weir::engine {

// What to take from an object, and what from an array. A negative index counts from the end.
struct JsonStep {
  std::optional<std::string> key = {};
  std::optional<std::int32_t> index = {};
};

// ->, ->>, #> and #>>, for a path that is not empty.
UnaryKernel jsonb_path_kernel(std::vector<JsonStep> path, bool gives_text);

// To an integer type, a double or a numeric; and to a boolean.
UnaryKernel jsonb_number_kernel(Scalar type);
UnaryKernel jsonb_boolean_kernel();

}  // namespace weir::engine
