// The kernels for sum and avg that leave part of their arithmetic to the server. All of it throws.
#pragma once

#include <memory>
#include <memory_resource>

#include "engine/aggregates/numeric_total.h"
#include "pg/workspace.h"

namespace weir::pg {

// `aggref` is the call of sum(numeric) or avg(numeric).
std::unique_ptr<engine::Aggregate> make_numeric_total(engine::Total total, const Aggref* aggref,
                                                      Workspace& workspace,
                                                      std::pmr::memory_resource* memory);

// The server's own states for intervals changed their type in version 17, so they would not
// survive an upgrade.
std::unique_ptr<engine::Aggregate> make_interval_total(engine::Total total, Workspace& workspace,
                                                       std::pmr::memory_resource* memory);

}  // namespace weir::pg
