// CREATE OR REPLACE of a continuous view that exists.
//
// The new query gets storage of its own, which is filled while readers still see the old. Only then
// is the view locked against them, and pointed at the new result; the old storage is dropped. It is
// all one transaction, so nothing has to be undone or recovered.
//
// Locks: the view, against other commands; the streams' tails; the old definition, against steps;
// and last the view, against readers.
#pragma once

#include "catalog/view.h"
#include "ddl/command.h"

namespace weir::ddl {

struct ReplaceFlags {
  bool allow_partial = false;
  bool pause = false;
};

// The statement has only the stock options, and `options` has no flags.
void replace_view(const Command& command, ViewStmt* statement, catalog::SortedOptions options,
                  ReplaceFlags flags);

}  // namespace weir::ddl
