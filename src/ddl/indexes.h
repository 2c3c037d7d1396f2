// The user's indexes on a view's result table; see indexes.cpp.
#pragma once

#include "plan/layout.h"

namespace weir::ddl {

// The result table also has rows for groups that the view does not show. Their outputs are null,
// and must not reach the user's expressions.
void leave_out_hidden_rows(IndexStmt* statement, const plan::TableLayout& table);

// What it takes to build each of them again, on the table of a new definition. Refuses an index on
// a column that this does not have. Columns are matched by name.
struct IndexCopy {
  const char* name = nullptr;
  IndexStmt* statement = nullptr;
  Oid index = InvalidOid;
};
pg::Array<IndexCopy> plan_index_copies(Oid view, Oid definition, const plan::TableLayout& layout);

// The copies have other names until the old table has been dropped.
void build_index_copies(std::span<IndexCopy> copies, Oid table);
void name_index_copies(std::span<const IndexCopy> copies);

}  // namespace weir::ddl
