// Finds a query's gate (engine/gate.h): the comparisons of a column with constants in the filters
// that its events meet before any state. An event that fails one has no effect on the query, not
// even an error, but to move its time; unless it is an *occasion* that the query heeds.
#pragma once

#include "engine/gate.h"
#include "plan/plan.h"

namespace weir::plan {

// The column's number is its attribute in the stream.
struct GateTerm {
  engine::GateColumn column;
  pg::Array<engine::KeyRange> ranges;
};

// A set of them.
using Occasions = unsigned;
inline constexpr Occasions kOddTime = 1;    // so far from the present that it may have no window
inline constexpr Occasions kLateEvent = 2;  // before the watermark
inline constexpr Occasions kPunctuation = 4;

struct Gate {
  pg::Array<GateTerm> terms;
  Occasions occasions = 0;
};

// Whether gate_of() could find any, in this plan or in its outline.
bool may_have_gate(const Plan& plan);

// Takes an outline, in which no function of a user's has been folded into a constant. So the terms
// hold for as long as the definition does. `arena` is for scratch. May also throw.
Gate gate_of(const Plan& outline, engine::Arena& arena);

}  // namespace weir::plan
