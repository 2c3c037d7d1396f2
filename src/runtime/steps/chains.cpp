#include "runtime/steps/chains.h"

#include <algorithm>
#include <utility>

#include "runtime/workers/watchdog.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

constexpr int kInHand = -1;

bool is_at_heads(const Roster& roster, const Task& task) {
  return std::ranges::all_of(task.positions, [&](const catalog::Position& position) {
    const stream::StreamLog* log = roster.log_of(position.stream);
    return log == nullptr || position.next.reaches(log->head.end());
  });
}

void link(Roster& roster, Task& task) {
  const Links& links = roster.links();
  if (std::exchange(task.depth_as_of, links.version()) == links.version()) return;
  task.depth = kInHand;
  task.sources.clear();
  int depth = 0;
  const auto follow_writers = [&](Oid relation, bool is_looked_up) {
    for (const Oid view : links.writers_of(relation)) {
      Task& writer = *roster.find(view);
      link(roster, writer);
      if (writer.depth == kInHand) continue;
      depth = std::max(depth, writer.depth + 1);
      if (is_looked_up && std::ranges::count(task.sources, view) == 0) task.sources.push_back(view);
    }
  };
  for (const catalog::Position& position : task.positions) follow_writers(position.stream, false);
  for (const Oid relation : links.uses_of(task.view).looked_up) follow_writers(relation, true);
  task.depth = depth;
  task.effective_priority = roster.links().effective_priority(task.view);
}

}  // namespace

bool learn_locks(Task& task) {
  if (!task.locks.empty() || task.failures > 0) return false;
  const auto error = try_watched_transaction([&] {
    begin_turn(task.view);
    if (task.claim()) task.lock_and_compile();
  });
  if (!error) return true;
  task.program.reset();
  // Its step will meet the same error, and deal with it; but a long wait for that is not repeated.
  if (turn_time() >= kLongTurn) task.after_error(*error, false, turn_time());
  return true;
}

void link_chains(Roster& roster) {
  for (auto& [view, task] : roster.tasks()) roster.links().note(task);
  for (auto& [view, task] : roster.tasks()) link(roster, task);
}

bool is_independent(Roster& roster, const Task& task) {
  const Links& links = roster.links();
  const auto is_alone = [&](const std::set<Oid>& views) {
    return views.size() == views.count(task.view);
  };
  const auto is_unwritten = [&](Oid relation) { return is_alone(links.writers_of(relation)); };
  return task.outputs.empty() &&
         std::ranges::all_of(task.positions, is_unwritten, &catalog::Position::stream) &&
         std::ranges::all_of(links.uses_of(task.view).looked_up, is_unwritten) &&
         std::ranges::all_of(links.uses_of(task.view).written, [&](Oid relation) {
           return is_unwritten(relation) && is_alone(links.lookers_of(relation));
         });
}

bool has_lent_source(Roster& roster, const Task& task) {
  return std::ranges::any_of(task.sources, [&](Oid view) {
    return roster.find(view)->whereabouts == Task::Whereabouts::kLent;
  });
}

stream::Place sources_reach(Roster& roster, const Task& task) {
  stream::Place reach = stream::kLastPlace;
  for (const Oid view : task.sources) {
    const Task& source = *roster.find(view);
    if (source.whereabouts == Task::Whereabouts::kDormant) {
      const Dormitory* dormitory = roster.dormitory_of(source.positions[0].stream);
      if (dormitory != nullptr && !dormitory->awaited)
        reach = std::min(reach, std::max(source.reached, dormitory->reached));
    } else if (!source.paused && !source.has_error && !source.every && !source.awaited &&
               source.not_before <= GetCurrentTimestamp() && !is_at_heads(roster, source) &&
               !would_overfill(roster, source)) {
      reach = std::min(reach, source.reached);
    }
  }
  return reach;
}

bool would_overfill(Roster& roster, const Task& task) {
  return !task.has_error && std::ranges::any_of(task.outputs, [&](Oid stream) {
    const stream::StreamLog* log = roster.log_of(stream);
    if (log == nullptr || !log->max_backlog) return false;
    return std::ranges::any_of(roster.tasks(), [&](const auto& each) {
      const Task& reader = each.second;
      const catalog::Position* position = reader.position_in(stream);
      return position != nullptr && reader.depth > task.depth && !reader.paused &&
             !reader.has_error && log->head.events - position->next.events >= *log->max_backlog;
    });
  });
}

}  // namespace weir::runtime
