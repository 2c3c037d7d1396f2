#include "runtime/groups/group_deadlines.h"

#include <algorithm>
#include <unordered_map>

#include "engine/selection.h"
#include "runtime/tables/stored_keys.h"

namespace weir::runtime {
namespace {

using engine::GroupId;
using engine::kNever;
using engine::Row;
using Effect = plan::Deadline::Effect;

// Of a group that would have been removed, had it not been open or kept; and of one whose time is
// infinite.
constexpr int64 kOverdue = kNever - 1;
constexpr int64 kInfinite = kNever - 2;

void move_deadline(int64& deadline, engine::Word value, bool is_least) {
  const int64 time = std::min(static_cast<int64>(value), kInfinite);
  if (is_least) {
    if (deadline != kOverdue) deadline = std::min(deadline, time);
  } else {
    deadline = deadline >= kOverdue ? time : std::max(deadline, time);
  }
}

}  // namespace

GroupDeadlines::GroupDeadlines(const plan::Grouping& grouping) : grouping_(grouping) {
  for (int which = 0; which < grouping.deadlines.size(); ++which) {
    if (grouping.deadlines[which].effect == Effect::kClose) closing_ = which;
  }
}

void GroupDeadlines::apply(GroupCache& cache, const engine::Batch& batch, const GroupId* groups,
                           std::span<CallInput> inputs, Context& context,
                           engine::Arena& arena) const {
  KeyedTable& table = cache.table();
  std::unordered_map<GroupId, Row> restarts;
  for (int which = 0; which < grouping_.deadlines.size(); ++which) {
    const plan::Deadline& planned = grouping_.deadlines[which];
    const engine::Column& times = batch.columns[planned.column];
    if (planned.clock < 0) {
      for (const Row row : engine::non_null_rows(times, batch.selection, arena))
        move_deadline(table.deadline(groups[row], which), times.values[row], planned.is_least);
      continue;
    }
    for (const Row row : batch.selection) {
      const int64 horizon =
          planned.horizon.at(static_cast<int64>(batch.columns[planned.clock].values[row]));
      int64& deadline = table.deadline(groups[row], which);
      if (deadline < horizon) {
        restarts[groups[row]] = row;
        deadline = kNever;
      }
      if (!times.is_null(row)) move_deadline(deadline, times.values[row], planned.is_least);
      if (deadline < horizon)
        context.note_late(batch.columns[planned.event].values[row], plan::kOlderThanTtl);
    }
  }
  if (restarts.empty()) return;
  for (const auto& [group, row] : restarts) cache.restart(group);
  for (CallInput& input : inputs) {
    input.rows = engine::keep_rows(input.rows, arena, [&](Row row) {
      const auto restart = restarts.find(groups[row]);
      return restart == restarts.end() || row >= restart->second;
    });
  }
}

GroupDeadlines::Fates GroupDeadlines::sort_out(GroupCache& cache, std::span<const GroupId> groups,
                                               engine::Time time, engine::Arena& arena) const {
  if (grouping_.deadlines.empty() && !grouping_.retracts) return {{}, {}, groups};
  auto* gone = arena.allocate<GroupId>(3 * groups.size());
  GroupId* open = gone + groups.size();
  GroupId* others = open + groups.size();
  GroupId* gone_end = gone;
  GroupId* open_end = open;
  GroupId* others_end = others;
  for (const GroupId group : groups) {
    bool is_open = false;
    bool is_kept = false;
    bool has_expired = false;
    for (int which = 0; const plan::Deadline& planned : grouping_.deadlines) {
      int64& deadline = cache.table().deadline(group, which++);
      if (deadline < planned.horizon.at(time))
        deadline = planned.effect == Effect::kRemove ? kOverdue : kNever;
      is_open = is_open || (planned.effect == Effect::kClose && deadline != kNever);
      is_kept = is_kept || (planned.effect == Effect::kKeep && deadline != kNever);
      has_expired = has_expired || deadline == kOverdue;
    }
    const bool is_gone = (has_expired && !is_kept) || cache.is_empty(group);
    GroupId*& end = is_open ? open_end : is_gone ? gone_end : others_end;
    *end++ = group;
  }
  return {{gone, gone_end}, {open, open_end}, {others, others_end}};
}

engine::Alarm GroupDeadlines::alarm(const plan::TableLayout& layout, KeyedTable* cached,
                                    const Context& context) const {
  engine::Alarm alarm;
  for (int which = 0; const plan::Deadline& planned : grouping_.deadlines) {
    const int64 earliest = earliest_deadline(layout, cached, which++, context);
    if (earliest < kInfinite) alarm = alarm.earliest(planned.horizon.passing(earliest));
  }
  return alarm;
}

std::string GroupDeadlines::describe(bool is_stage) const {
  if (closes() && is_stage) return " until its window closes";
  if (grouping_.deadlines.size() > (closes() ? 1 : 0)) return " until it expires";
  return grouping_.retracts ? " that has rows" : "";
}

}  // namespace weir::runtime
