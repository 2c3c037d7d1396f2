#include "runtime/chains.h"

#include <algorithm>

#include "runtime/watchdog.h"

extern "C" {
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

constexpr int kUnknown = -2;
constexpr int kInHand = -1;

bool is_at_heads(const Roster& roster, const Task& task) {
  return std::ranges::all_of(task.positions, [&](const catalog::Position& position) {
    const stream::StreamLog* log = roster.log_of(position.stream);
    return log == nullptr || position.next.reaches(log->head.end());
  });
}

class Linker {
 public:
  explicit Linker(std::map<Oid, Task>& tasks) {
    for (auto& [view, task] : tasks) {
      task.depth = kUnknown;
      task.sources.clear();
      task.is_linked = true;
      for (const Oid stream : task.outputs) writers_.emplace(stream, &task);
      for (const pg::RelationLock lock : task.locks) {
        if (lock.mode == RowExclusiveLock) writers_.emplace(lock.relation, &task);
      }
    }
  }

  void link(Task& task) {
    if (task.depth != kUnknown) return;
    task.depth = kInHand;
    int depth = 0;
    const auto follow_writers = [&](Oid relation, bool is_looked_up) {
      for (auto [each, end] = writers_.equal_range(relation); each != end; ++each) {
        Task& writer = *each->second;
        link(writer);
        if (writer.depth == kInHand) continue;
        depth = std::max(depth, writer.depth + 1);
        if (is_looked_up && std::ranges::count(task.sources, writer.view) == 0)
          task.sources.push_back(writer.view);
      }
    };
    for (const catalog::Position& position : task.positions) follow_writers(position.stream, false);
    for (const pg::RelationLock lock : task.locks) {
      if (lock.mode == AccessShareLock && task.position_in(lock.relation) == nullptr)
        follow_writers(lock.relation, true);
    }
    task.depth = depth;
  }

 private:
  std::multimap<Oid, Task*> writers_;
};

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

void link_chains(std::map<Oid, Task>& tasks) {
  if (std::ranges::all_of(tasks, [](const auto& each) { return each.second.is_linked; })) return;
  Linker linker(tasks);
  for (auto& [view, task] : tasks) linker.link(task);
}

stream::Place sources_reach(Roster& roster, const Task& task) {
  stream::Place reach = stream::kLastPlace;
  for (const Oid view : task.sources) {
    const Task& source = roster.tasks().at(view);
    if (!source.paused && !source.has_error && !source.every && !source.awaited &&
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
