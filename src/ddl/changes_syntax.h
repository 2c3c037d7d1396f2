// changes() in FROM. As with a window (window_syntax.h), before the query is analyzed
//
//   FROM changes(t) c
//
// becomes stock SQL, which is what is stored and dumped, and which plan/changes.h reads back:
//
//   FROM (SELECT t.a, t.b, w.weir_diff FROM t, weir.changes() w) c
#pragma once

#include "ddl/window_source.h"

namespace weir::ddl {

// The subquery for a call of changes(); null if the node, which may be null, is anything else or
// calls a user's function. `alias` may be null.
RangeSubselect* changes_subquery(const Node* node, Alias* alias, const Scope& scope);

// A WITH clause under which the subquery's alias names it, for a window to look at its source.
WithClause* as_with_query(const RangeSubselect* subquery);

// Whether a call in FROM has no other meaning, whatever columns are in scope.
bool can_only_be_changes(const FuncCall* call);

}  // namespace weir::ddl
