// What the planner has to say about a transform.
#pragma once

#include <optional>

#include "plan/layout.h"

namespace weir::plan {

class Flow;

// Windows that close in one step come out of a grouping or a join in any order. This has them wait
// for each other below the outputs, so that the earlier are inserted first.
void order_closed_windows(Flow& flow);

// The end of the second pass: refuses rows that could be taken back, and keeps the others in order.
void finish_transform(Plan& plan);

// Whether each row is one event's, and its only one.
bool is_one_to_one(const Plan& plan);

// As create_tables_sql(), without a result. It is empty if the plan has no state.
const char* create_state_sql(const Layout& layout, const char* storage);

// The least time that a row may yet have in one of the outputs, or in any if that is −1, once the
// watermark has reached `time` and all that was due has left. Nothing if there is no telling.
// `has_alarm` says whether anything still waits for the watermark.
std::optional<int64> least_time_to_come(const Plan& plan, int output, int64 time, bool has_alarm);

}  // namespace weir::plan
