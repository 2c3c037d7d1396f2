// Moves the locations in a raw parse tree from the rewritten text to the text as typed.
#pragma once

#include "pg/server.h"
#include "syntax/position_map.h"

namespace weir::ddl {

// `statement` is of a kind that syntax::rewrite() yields. Calls `amend` on each node, after those
// below it. Raises.
void map_locations(Node* statement, const syntax::PositionMap& positions, void (*amend)(Node*));

}  // namespace weir::ddl
