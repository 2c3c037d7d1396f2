// An aggregate that keeps, for each group, the state that its own transition function makes.
#pragma once

#include <memory>
#include <memory_resource>
#include <optional>
#include <string_view>

#include "engine/aggregates/aggregate.h"
#include "pg/workspace.h"

namespace weir::pg {

// Whether its states can be stored, and still be used after a dump and restore. Raises.
bool has_storable_state(const Aggref* aggref);

// The bytes of a saved state's value, as save_value() wrote them after the tag. Nothing if the
// state has none, or is of type internal.
std::optional<std::string_view> value_in_state(std::string_view saved);

// For an aggregate that has_storable_state(). It ignores ORDER BY. Throws.
std::unique_ptr<engine::Aggregate> make_transition_aggregate(const Aggref* aggref,
                                                             Workspace& workspace,
                                                             std::pmr::memory_resource* memory);

}  // namespace weir::pg
