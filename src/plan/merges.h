// The second pass for unions and joins. Each side is a Flow of its own, and the flow above starts
// from what they have in common.
#pragma once

#include "plan/branches.h"
#include "plan/flow.h"

namespace weir::plan {

void plan_union(Flow& flow, Union& merge);
void plan_join(Flow& flow, Join& join);

// Whether the join has one key, whose value can stand for it in a table.
bool is_exact_key(const Join& join);

// Whether the input's events meet a moving window that their own times can move.
bool moves_what_it_meets(const Plan& plan, const Input& input);

// Whether the rows that a side passes on can add up without limit.
bool may_grow(const Side* side);

}  // namespace weir::plan
