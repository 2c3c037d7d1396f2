// A window or changes() in the FROM of a SELECT that is no continuous query. The server would only
// say that it has no column with the source's name.
#pragma once

#include "pg/server.h"

namespace weir::ddl {

// Raises only where the server would. `select` is raw, and `text` is what its locations refer to.
void refuse_stray_calls(Node* select, const char* text);

}  // namespace weir::ddl
