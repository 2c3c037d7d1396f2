#include "plan/closing.h"

#include <algorithm>

#include "pg/expression_compiler.h"
#include "plan/sources.h"
#include "plan/stored_values.h"
#include "plan/time_stages.h"

namespace weir::plan {
namespace {

// It depends on the other keys, so the groups stay the same.
int add_key(Plan& plan, Grouping& grouping, int column) {
  if (const GroupKey* known = key_in_all_sets(grouping, column)) return known->column;
  Expr* value = reference_to(plan, column);
  for (Bitmapset*& set : grouping.sets) set = bms_add_member(set, grouping.keys.size());
  const pg::KeyType type = key_type(value, "a window's bound");
  return grouping.keys.push_back({value, type, new_column(plan, type.value.type)}).column;
}

// The bound by which a group closes: that of the outermost window among its keys. Null if none is.
const Bound* closing_bound(const Flow& flow, const Grouping& grouping) {
  for (int i = flow.bounds.size() - 1; i >= 0; --i) {
    if (key_in_all_sets(grouping, flow.bounds[i].column) != nullptr) return &flow.bounds[i];
  }
  return nullptr;
}

}  // namespace

bool close_together(const Bound& one, const Bound& other) {
  return one.is_end == other.is_end &&
         (one.is_end || one.windows->grids[0] == other.windows->grids[0]);
}

const GroupKey* key_in_all_sets(const Grouping& grouping, int column) {
  for (const GroupKey& key : grouping.keys) {
    if (pg::referenced_column(key.expression) == column && is_in_all_sets(grouping, key))
      return &key;
  }
  return nullptr;
}

pg::Array<Bound> bounds_among_keys(Flow& flow, Grouping& grouping) {
  pg::Array<Bound> above;
  const Bound* closing = closing_bound(flow, grouping);
  if (flow.is_last(&grouping) || closing == nullptr) return above;
  for (Bound bound : flow.bounds) {
    const GroupKey* key = key_in_all_sets(grouping, bound.column);
    // Another window may have closed by the time that the group comes out.
    if (key == nullptr || bound.closes != closing->closes) continue;
    bound.column = key->column;
    bound.closes = add_key(flow.plan, grouping, bound.closes);
    above.push_back(bound);
  }
  return above;
}

void close_groups(Flow& flow, Grouping& grouping) {
  if (flow.has_final_groups) return;
  const Bound* bound = closing_bound(flow, grouping);
  if (bound == nullptr && flow.has_waited_for_windows() && flow.has_lost_time) {
    refuse("emit = 'final' for a group above a join that does not close with its windows",
           "Join like windows on window_start or window_end. Or join the streams under a time "
           "bound in a CTE, and apply the window to that.");
  }
  if (bound == nullptr || flow.retracts()) {
    refuse("emit = 'final' for a group that is not in just one window",
           "Group by window_start or window_end themselves, in every grouping set; by the "
           "partition too for session() and batch_rows(), and by granularity for tilt().");
  }
  grouping.deadlines.push_back({Deadline::Effect::kClose, bound->closes, kClosed});
}

bool closes(const Grouping& grouping) {
  return std::ranges::count(grouping.deadlines, Deadline::Effect::kClose, &Deadline::effect) > 0;
}

bool closes_when_told(const Grouping& grouping) {
  return !grouping.deadlines.empty() && grouping.deadlines[0].horizon.offset == kWhenTold.offset;
}

}  // namespace weir::plan
