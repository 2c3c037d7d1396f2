// The subquery that stands for a window, and which of its source's columns it passes on.
#pragma once

#include "ddl/window_arguments.h"

namespace weir::ddl {

// Has the source's columns, less those that the window's own hide, and then the window's own.
// `alias` may be null.
Node* make_window(const WindowForm& form, const WindowSource& source, FuncCall* call, Alias* alias);

// Takes from each of make_window()'s subqueries the columns that nothing reads, so that
// the view neither depends on them nor needs the right to read them. `query` is the whole SELECT,
// analyzed, and is spoilt.
void drop_unused_columns(const List* windows, Query* query);

}  // namespace weir::ddl
