// A window in FROM, as the first pass lists it.
#pragma once

#include "plan/plan.h"
#include "plan/window_call.h"

namespace weir::plan {

struct Window {
  // Its expressions are over the plan's columns, and all but the count windows have a time.
  WindowCall call;

  // The columns that it yields, in the order of its function's.
  pg::Array<int> columns;
};

bool counts_rows(WindowCall::Kind kind);

const Window* add_window(Plan& plan, const WindowCall& call);
Expr* window_column(const Plan& plan, const Window& window, AttrNumber number);

}  // namespace weir::plan
