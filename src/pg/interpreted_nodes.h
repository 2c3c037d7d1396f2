// How a node that is left to the executor's interpreter is cut out of its tree.
#pragma once

#include <optional>
#include <span>

#include "pg/memory.h"

namespace weir::pg {

// The subtrees of a node to compute ahead of it: the children that the executor would evaluate for
// every row, in its order, and then the columns that the rest refers to. There is no answer if the
// rest is or holds a SubLink, which the interpreter cannot run. Raises.
std::optional<Array<Expr*>> interpreter_inputs(Expr* node);

// Which of the inputs stands for a node, or -1.
int find_input(std::span<Expr* const> inputs, const Node* node);

// What a user would call a node of this kind.
const char* node_kind_name(const Expr* node);

}  // namespace weir::pg
