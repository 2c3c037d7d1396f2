// Finds a query's gate (engine/gate.h): the comparisons of a column with constants in the filters
// that its events meet first. An event that fails one has no effect on the query, not even an
// error.
#pragma once

#include "engine/gate.h"
#include "plan/plan.h"

namespace weir::plan {

// The column's number is its attribute in the stream.
struct GateTerm {
  engine::GateColumn column;
  pg::Array<engine::KeyRange> ranges;
};

// Whether gate_of() could find any, in this plan or in its outline.
bool may_have_gate(const Plan& plan);

// Takes an outline, in which no function of a user's has been folded into a constant. So the terms
// hold for as long as the definition does. `arena` is for scratch. May also throw.
pg::Array<GateTerm> gate_of(const Plan& outline, engine::Arena& arena);

}  // namespace weir::plan
