// An expression of MEASURES or DEFINE, in the stock form of match_recognize.cpp.
#pragma once

#include "syntax/clause_writer.h"
#include "syntax/row_pattern.h"

namespace weir::syntax {

// Throws Error.
void write_pattern_expression(ClauseWriter& writer, const RowPattern& pattern, Range range);

}  // namespace weir::syntax
