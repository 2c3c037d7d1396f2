#include "runtime/steps/dormancy.h"

#include <algorithm>

#include "catalog/schema.h"
#include "runtime/dead_letters.h"
#include "runtime/faults.h"
#include "runtime/steps/chains.h"
#include "runtime/workers/watchdog.h"

extern "C" {
#include "storage/lmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

void try_again_soon(pg::Timer& timer) { timer.set_by(GetCurrentTimestamp() + kLockRetryTime); }

// Whether the stream is there, and can be read without waiting. Throws.
bool lock_log(const stream::StreamLog& log, Dormitory& dormitory, bool with_stream) {
  const auto lock = [&](Oid relation) {
    if (!ConditionalLockRelationOid(relation, AccessShareLock))
      dormitory.awaited = {relation, AccessShareLock};
    return !dormitory.awaited && SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relation));
  };
  dormitory.awaited.reset();
  return pg::call(
      [&] { return (!with_stream || lock(log.stream)) && lock(log.segments[0].table); });
}

// An error is left for its step to meet and report. Returns false if it waited in vain for a lock.
bool examine(Roster& roster, Task& task) {
  bool sleeps = false;
  bool is_simple = false;  // so that it need not be compiled to learn its rights, or what it writes
  const auto error = try_watched_transaction([&] {
    begin_turn(task.view);
    if (!task.claim() || task.positions.empty() ||
        !task.try_lock({task.positions[0].stream, AccessShareLock})) {
      return;
    }
    task.find_gate();
    sleeps = !task.has_error && may_sleep(roster, task, task.positions);
    if (!sleeps) return;
    pg::call([&] {
      if (!task.is_marked) catalog::write_positions(task.positions, true);
      is_simple = !task.is_transform && task.reads_directly &&
                  owner_may_read(task.view, task.positions[0].stream);
      // A query that looks this one up must know to wait for it.
      const List* tables = catalog::storage_of(task.view);
      for (int i = 0; i < list_length(tables); ++i) task.tables.push_back(list_nth_oid(tables, i));
    });
  });
  task.is_examined = error || !task.awaited;
  if (error || !sleeps) return !error || !is_conflict(*error);
  task.is_marked = true;
  task.is_linked = false;
  if (!is_simple) learn_locks(task);
  if (task.is_marked && !task.is_in_trouble() && (is_simple || !task.locks.empty()))
    roster.put_to_sleep(task);
  return true;
}

// Returns false if it has to be tried again.
bool scout(Roster& roster, const stream::StreamLog& log, Dormitory& dormitory) {
  std::optional<Dormitory::Report> report;
  const auto error = pg::try_transaction([&] {
    if (!lock_log(log, dormitory, true)) return;
    pg::call(pg::renew_snapshot);
    report = dormitory.scout(log, roster.next_place);
  });
  if (error ? is_conflict(*error) : !report) return false;
  // Each will meet the error in a step of its own.
  if (error) report = {dormitory.sleepers(), log.head.end(), roster.next_place};
  for (const Oid view : report->concerned) roster.wake(view);
  dormitory.offset = report->offset;
  dormitory.reached = report->reached;
  return true;
}

}  // namespace

bool may_sleep(Roster& roster, const Task& task, std::span<const catalog::Position> positions) {
  if (!task.gate || task.gate->admits_all() || task.every || !task.seeded || task.stop ||
      positions.size() != 1 || positions[0].alarm != engine::Alarm{}) {
    return false;
  }
  const Dormitory* dormitory = roster.dormitory_of(positions[0].stream);
  // The roster may not yet know of a weir.retry(), and it does not read a dormant task again.
  return dormitory != nullptr && positions[0].next.reaches(dormitory->offset) &&
         !pg::call([&] { return has_retries(task.view); });
}

void examine_newcomers(Roster& roster) {
  std::vector<Task*> newcomers;
  const TimestampTz now = GetCurrentTimestamp();
  for (auto& [view, task] : roster.tasks()) {
    if (!task.is_examined && !task.paused && !task.has_error && task.not_before <= now)
      newcomers.push_back(&task);
  }
  for (Task* task : newcomers) {
    pg::check_for_interrupts();
    if (!examine(roster, *task)) return;  // the next may well wait for the same
  }
}

void scout_ahead(Roster& roster, pg::Timer& timer) {
  for (const stream::StreamLog& log : roster.logs()) {
    Dormitory& dormitory = *roster.dormitory_of(log.stream);
    if (dormitory.is_empty() || dormitory.offset.reaches(log.head.end())) {
      dormitory.offset = log.head.end();
      dormitory.reached = roster.next_place;
      dormitory.awaited.reset();
    } else if (!scout(roster, log, dormitory)) {
      try_again_soon(timer);
    } else if (!dormitory.offset.reaches(log.head.end())) {
      timer.set_by(0);
    }
  }
}

bool take_mark_off(Task& task) {
  bool is_off = !task.is_marked;
  if (is_off) return true;
  const std::optional<pg::RelationLock> awaited = task.awaited;
  const auto error = pg::try_transaction([&] {
    task.claim();
    is_off = !task.awaited;
    if (is_off && task.is_marked) pg::call([&] { catalog::write_positions(task.positions); });
  });
  if (!task.awaited) task.awaited = awaited;
  if (error && !is_conflict(*error)) throw pg::Error(*error);
  if (!error && is_off) task.is_marked = false;
  return !task.is_marked;
}

std::vector<Oid> store_floors(Roster& roster, pg::Timer& timer) {
  std::map<Oid, catalog::Offset> floors;
  for (const stream::StreamLog& log : roster.logs()) {
    const Dormitory& dormitory = *roster.dormitory_of(log.stream);
    if (!dormitory.is_empty()) floors[log.stream] = dormitory.offset;
  }
  for (auto& [view, task] : roster.tasks()) {
    if (take_mark_off(task)) continue;
    try_again_soon(timer);
    const catalog::Position& position = task.positions[0];
    catalog::Offset& floor = floors.try_emplace(position.stream, position.next).first->second;
    if (floor.reaches(position.next)) floor = position.next;
  }

  std::vector<Oid> moved;
  for (const auto& entry : floors) {
    const Oid stream = entry.first;
    Dormitory* dormitory = roster.dormitory_of(stream);
    if (dormitory == nullptr || dormitory->stored_floor == entry.second) continue;
    bool is_stored = false;
    pg::in_transaction([&] {
      // The lock also keeps a DROP from missing the row.
      const std::optional<pg::RelationLock> awaited = dormitory->awaited;
      is_stored = lock_log(*roster.log_of(stream), *dormitory, false);
      if (awaited) dormitory->awaited = awaited;
      if (is_stored) pg::call([&] { catalog::write_floor(stream, entry.second); });
    });
    if (is_stored) {
      dormitory->stored_floor = entry.second;
      moved.push_back(stream);
    } else {
      try_again_soon(timer);
    }
  }
  return moved;
}

}  // namespace weir::runtime
