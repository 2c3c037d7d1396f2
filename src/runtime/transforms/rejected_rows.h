// The dead letters that hold a row which a transform's target has rejected.
//
// The row is stored as a version (1), a count, and for each column its name, a byte that is 1 if it
// has a value, and that value's text form. So it outlasts a dump, and a change of the SELECT.
#pragma once

#include <functional>

#include "runtime/operator.h"

namespace weir::runtime {

// `columns` are the plan's outputs.
void record_rejected(const Context& context, std::span<const engine::Column> columns,
                     engine::Row row, const pg::Error& error);

// Deletes those that weir.retry() has marked, and passes their rows to `insert`. One that no longer
// fits the outputs stays a dead letter.
using InsertRows = std::function<void(std::span<const engine::Column>, engine::Selection)>;
void retry_rejected(Context& context, engine::Arena& arena, const InsertRows& insert);

}  // namespace weir::runtime
