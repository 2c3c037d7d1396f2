// Writes rows of a column in the smallest of the forms of batch_format.h.
#pragma once

#include <cstddef>
#include <string>

#include "engine/column_buffer.h"

namespace weir::engine {

// Appends rows `begin` to `end` - 1, at most kBatchRows of them.
void encode_column(const ColumnBuffer& column, std::size_t begin, std::size_t end,
                   std::string& out);

}  // namespace weir::engine
