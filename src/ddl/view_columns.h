// The columns of a view that is replaced. The server's rule is that new ones come at the end, and
// the others stay as they are. If nothing depends on the view, they may change in any way.
#pragma once

#include "pg/memory.h"

extern "C" {
#include "utils/acl.h"
}

namespace weir::ddl {

AttrNumber count_columns(Oid view);

// With its modifier and its collation.
bool have_same_type(Oid one, AttrNumber column, Oid other, AttrNumber other_column);

// Whether they have the same columns.
bool have_same_columns(Oid view, Oid definition);

// Refuses columns of a new definition that the view cannot be given.
void check_columns(Oid view, Oid definition);

// Before the server replaces the view: takes away the columns that stand in its way. Afterwards:
// gives their privileges and comments to the new columns of the same names.
struct RemovedColumn {
  const char* name = nullptr;
  Acl* privileges = nullptr;
  const char* comment = nullptr;
};
pg::Array<RemovedColumn> remove_changed_columns(Oid view, Oid definition);
void restore_columns(Oid view, std::span<const RemovedColumn> columns);

}  // namespace weir::ddl
