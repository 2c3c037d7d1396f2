#include "plan/window.h"

#include <algorithm>

#include "pg/expression_compiler.h"
#include "plan/branches.h"
#include "plan/columns.h"
#include "plan/sources.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
}

namespace weir::plan {
namespace {

using Kind = WindowCall::Kind;

// Above a grouping, the stream's own time has become the start of the window below.
int own_time(Plan& plan, const char* window) {
  const Stage& head = plan.stages[0];
  int time = keeps_events(head) ? event_column(plan, head, kOwnTime) : -1;
  int start = -1;
  for (const Stage& stage : plan.stages) {
    const Window* below = stage.as<Window>();
    if (below != nullptr && !below->columns.empty() && !counts_rows(below->call.kind))
      start = below->columns[0];
    const Grouping* grouping = stage.as<Grouping>();
    if (grouping == nullptr) continue;
    const int wanted = start >= 0 ? start : time;
    const GroupKey* key = std::ranges::find(grouping->keys, wanted, [](const GroupKey& each) {
      return pg::referenced_column(each.expression);
    });
    if (wanted < 0 || key == grouping->keys.end()) {
      refuse(psprintf("%s() with no time column, above a grouping that drops the time,", window),
             "Name the time column, or group by window_start below.");
    }
    time = key->column;
    start = -1;
  }
  if (time < 0) {
    refuse(psprintf("%s() with no time column, over a join or a continuous view,", window),
           "Its rows have no one time of their own. Name the time column.");
  }
  return time;
}

}  // namespace

bool counts_rows(Kind kind) {
  return kind == Kind::kLastRows || kind == Kind::kFirstRows || kind == Kind::kBatchRows;
}

const Window* add_window(Plan& plan, const WindowCall& call) {
  Window& window = *pg::make(Window{call, {}});
  if (call.time == nullptr && !counts_rows(call.kind))
    window.call.time = reference_to(plan, own_time(plan, call.name));
  const auto yield = [&](Oid type) { window.columns.push_back(new_column(plan, type)); };
  if (call.kind == Kind::kBatchRows) yield(INT8OID);
  if (!counts_rows(call.kind) && call.kind != Kind::kSliding) {
    yield(getBaseType(call.time_type));
    yield(getBaseType(call.time_type));
  }
  if (call.kind == Kind::kTilt) yield(INTERVALOID);
  plan.stages.push_back({&window, columns_in(list_make2(window.call.time, call.partition))});
  return &window;
}

Expr* window_column(const Plan& plan, const Window& window, AttrNumber number) {
  if (number > window.columns.size()) {
    refuse(psprintf("using the value of %s()", window.call.name),
           "It only says which events count. Leave its column out.");
  }
  return reference_to(plan, window.columns[number - 1]);
}

}  // namespace weir::plan
