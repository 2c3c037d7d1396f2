#include "runtime/workers/roster.h"

#include <algorithm>
#include <set>
#include <utility>

#include "catalog/schema.h"
#include "catalog/stream_connection.h"
#include "catalog/version.h"
#include "catalog/view.h"
#include "pg/transaction.h"
#include "plan/inputs.h"
#include "runtime/dead_letters.h"
#include "stream/fail_points.h"
#include "stream/posts.h"
#include "stream/signals.h"

extern "C" {
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/inval.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// The streams, if they may run. Raises and throws.
List* runnable_streams() {
  const bool is_usable = OidIsValid(catalog::internal_schema()) && catalog::check_version(WARNING);
  List* streams = is_usable ? catalog::all_streams() : NIL;
  stream::pass(stream::FailPoint::kStreamsListed);
  // The flag must not outlast the streams, for a restore may come next.
  if (streams == NIL) stream::my_database().in_use = false;
  if (streams == NIL || catalog::is_ready_by_now()) return streams;
  if (!stream::my_database().in_use) return NIL;
  catalog::set_ready();
  return streams;
}

// Going on would count events twice. Raises.
[[noreturn]] void restored_in_part(Oid relation) {
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("%s was restored with its data but without its position; drop it, or restore from "
                 "a dump that includes the extension pg_weir",
                 catalog::qualified_name(relation)));
}

// Raises.
stream::StreamLog open_log(Oid stream) {
  const stream::StreamLog log{stream, catalog::stream_segments(catalog::stream_options(stream)),
                              catalog::read_head(stream)};
  for (const catalog::Segment segment : log.segments) {
    pg::scan_in_order(stream::scan_entries(segment, log.head.events, GetActiveSnapshot()),
                      [&](pg::RowView) -> bool { restored_in_part(stream); });
  }
  return log;
}

// For a view from a schema-only dump. Raises.
void write_first_positions(Oid view) {
  // A transform has no result, and the rows of its target need not be its own.
  if (const catalog::ViewOptions options = catalog::view_options(view); !options.is_transform) {
    Relation result = table_open(catalog::internal_relation(options.storage), AccessShareLock);
    if (RelationGetNumberOfBlocks(result) > 0) restored_in_part(view);
    table_close(result, NoLock);
  }
  const List* streams = plan::streams_of(*plan::outline_of(view));
  pg::Array<catalog::Position> positions;
  for (int i = 0; i < list_length(streams); ++i) {
    const Oid stream = list_nth_oid(streams, i);
    positions.push_back(
        {view, stream, {catalog::read_tail(stream).events}, 0, GetCurrentTimestamp()});
  }
  catalog::write_positions(positions.span());
  CommandCounterIncrement();
  pg::renew_snapshot();
}

}  // namespace

bool Roster::may_be_stale() const {
  return !version_ || !stream::my_database().definitions.unchanged_since(*version_) ||
         !stream::signals().prepared.unchanged_since(*prepared_version_);
}

// The queries that may have changed since the last call, or nothing if anything may have.
std::optional<std::vector<Oid>> Roster::take_changes(uint64& version) {
  const stream::Database& database = stream::my_database();
  const uint64 from = changes_seen_;
  uint64 to = 0;
  decltype(database.changed_queries) ring{};
  pg::call([&] {
    LWLockAcquire(stream::signals().lock, LW_SHARED);
    ring = database.changed_queries;
    to = database.query_changes;
    version = database.definitions.version();
    // The changes of a commit that is under way are taken again.
    if (database.definitions.unchanged_since(version)) changes_seen_ = to;
    LWLockRelease(stream::signals().lock);
  });
  const stream::ChangeCounter& prepared = stream::signals().prepared;
  const std::optional<uint64> before = std::exchange(prepared_version_, prepared.version());
  if (!version_ || !prepared.unchanged_since(*before) || to - from > ring.size())
    return std::nullopt;
  std::vector<Oid> queries;
  for (uint64 i = from; i < to; ++i) queries.push_back(ring[i % ring.size()]);
  if (std::ranges::count(queries, InvalidOid) > 0) return std::nullopt;
  return queries;
}

bool Roster::reload() {
  uint64 version = 0;
  const std::optional<std::vector<Oid>> changed = take_changes(version);
  const bool redefined = std::exchange(version_, std::nullopt) != version;
  const List* streams = pg::call([] {
    AcceptInvalidationMessages();
    InvalidateCatalogSnapshot();
    return runnable_streams();
  });
  // Only now, or it could lack the data of a restore that has just ended.
  pg::call(pg::push_latest_snapshot);
  const bool knew_a_stream = reload_logs(streams);
  if (!changed || logs_.empty()) {
    reload_all_tasks();
  } else {
    for (const Oid view : *changed) reload_task(view);
  }
  open_dormitories();
  for (auto& [view, task] : tasks_) {
    if (redefined && !task.stopped_under) task.not_before = 0;  // that may have mended it
  }
  if (!logs_.empty()) version_ = version;
  pg::call(PopActiveSnapshot);
  return knew_a_stream;
}

void Roster::reload_borrowed() {
  const stream::ChangeCounter& prepared = stream::signals().prepared;
  const std::optional<uint64> before = std::exchange(prepared_version_, prepared.version());
  const bool any_may_have_changed = !before || !prepared.unchanged_since(*before);
  std::set<Oid> streams;
  for (auto& [view, task] : tasks_) {
    if (any_may_have_changed || task.positions.empty()) reread(task);
    for (const catalog::Position& position : task.positions) streams.insert(position.stream);
  }
  logs_.clear();
  pg::call([&] {
    pg::renew_snapshot();
    next_place = {catalog::read_tick().number + 1, 0};
    for (const Oid stream : streams) {
      logs_.push_back({stream, catalog::stream_segments(catalog::stream_options(stream)),
                       catalog::read_head(stream), stream::Timekeeping::of(stream)});
    }
  });
}

void Roster::forget_logs() {
  version_.reset();
  logs_.clear();
}

bool Roster::reload_logs(const List* streams) {
  std::vector<stream::StreamLog> logs;
  bool knew_one = false;
  int connected = 0;
  for (int i = 0; i < list_length(streams); ++i) {
    const Oid stream = list_nth_oid(streams, i);
    const stream::StreamLog* known = log_of(stream);
    knew_one = knew_one || known != nullptr;
    logs.push_back(known != nullptr ? *known : pg::call([&] { return open_log(stream); }));
    pg::call([&] {
      logs.back().timekeeping = stream::Timekeeping::of(stream);
      logs.back().max_backlog = catalog::latest_stream_options(stream).max_backlog;
      connected += catalog::is_connected(stream) ? 1 : 0;
    });
  }
  pg::call([&] { stream::set_connector_demand(connected); });
  std::ranges::sort(logs, {}, &stream::StreamLog::stream);
  logs_ = std::move(logs);
  return knew_one;
}

const stream::StreamLog* Roster::log_of(Oid stream) const {
  const auto found = std::ranges::lower_bound(logs_, stream, {}, &stream::StreamLog::stream);
  return found != logs_.end() && found->stream == stream ? &*found : nullptr;
}

void Roster::reload_all_tasks() {
  std::set<Oid> views;
  for (const auto* tasks : {&tasks_, &away_}) {
    for (const auto& [view, task] : *tasks) views.insert(view);
  }
  if (logs_.empty()) {
    for (const Oid view : views) remove(view);
    return;
  }
  const List* all = pg::call(catalog::all_continuous_views);
  for (int i = 0; i < list_length(all); ++i) views.insert(list_nth_oid(all, i));
  for (const Oid view : views) reload_task(view);
}

void Roster::reload_task(Oid view) {
  const Task* known = find(view);
  const auto where = known == nullptr ? Task::Whereabouts::kAwake : known->whereabouts;
  // It is newer than the snapshot if it was committed meanwhile.
  pg::call(pg::renew_snapshot);
  // No command leaves a query dormant. If it has gone to sleep since, claim() has seen the change.
  if (where == Task::Whereabouts::kDormant &&
      pg::call([&] { return catalog::read_stored_positions(view).is_dormant; })) {
    return;
  }
  if (!pg::call([&] { return catalog::is_continuous_view(view); })) return remove(view);
  if (where == Task::Whereabouts::kDormant) wake(view);
  if (where != Task::Whereabouts::kLent) reread(add(view));
}

void Roster::reread(Task& task) {
  task.is_linked = false;
  pg::call([&] {
    task.find_definition();
    pg::renew_snapshot();
    if (catalog::read_positions(task.view).empty()) write_first_positions(task.view);
    task.refresh();
    task.has_retries = has_retries(task.view);
    task.outputs.clear();
    for (const Oid stream : catalog::read_outputs(task.view)) {
      if (catalog::is_stream(stream)) task.outputs.push_back(stream);
    }
  });
}

// A new one starts at the first of the positions that an earlier worker has marked.
void Roster::open_dormitories() {
  std::erase_if(dormitories_, [&](const auto& entry) { return log_of(entry.first) == nullptr; });
  std::set<Oid> opened;
  for (const stream::StreamLog& log : logs_) {
    if (dormitories_.try_emplace(log.stream, log.head.end()).second) opened.insert(log.stream);
  }
  for (const auto& [view, task] : tasks_) {
    if (!task.is_marked || !opened.contains(task.positions[0].stream)) continue;
    catalog::Offset& start = dormitories_.at(task.positions[0].stream).offset;
    if (start.reaches(task.positions[0].next)) start = task.positions[0].next;
  }
}

Dormitory* Roster::dormitory_of(Oid stream) {
  const auto found = dormitories_.find(stream);
  return found == dormitories_.end() ? nullptr : &found->second;
}

Task* Roster::find(Oid view) {
  for (auto* tasks : {&tasks_, &away_}) {
    if (const auto found = tasks->find(view); found != tasks->end()) return &found->second;
  }
  return nullptr;
}

Task& Roster::add(Oid view) {
  Task& task = tasks_[view];
  task.view = view;
  return task;
}

void Roster::remove(Oid view) {
  if (const auto away = away_.find(view); away != away_.end()) wake(view);
  if (tasks_.erase(view) == 0) return;
  for (auto& [stream, dormitory] : dormitories_) dormitory.forget(view);
  links_.forget(view);
}

void Roster::send_away(Task& task, Task::Whereabouts where) {
  links_.note(task);
  task.whereabouts = where;
  task.due.clear();
  task.waiting_since.reset();
  away_.insert(tasks_.extract(task.view));
}

void Roster::put_to_sleep(Task& task) {
  task.is_marked = task.is_examined = true;
  dormitories_.at(task.positions[0].stream).admit(task);
  send_away(task, Task::Whereabouts::kDormant);
  if (!task.program) return;
  task.dormant_bytes = task.program->own_bytes() + task.program->cached_bytes();
  dormant_bytes_ += task.dormant_bytes;
  if (!std::exchange(task.is_queued, true)) with_programs_.push_back(task.view);
  while (dormant_bytes_ > state_memory_bytes()) drop_dormant_program();
}

void Roster::lend(Task& task) {
  task.program.reset();
  lent_.insert(task.view);
  send_away(task, Task::Whereabouts::kLent);
}

Task& Roster::wake(Oid view) {
  Task& task = tasks_.insert(away_.extract(view)).position->second;
  dormant_bytes_ -= std::exchange(task.dormant_bytes, 0);
  lent_.erase(view);
  if (std::exchange(task.whereabouts, Task::Whereabouts::kAwake) == Task::Whereabouts::kLent)
    return task;
  if (Dormitory* dormitory = dormitory_of(task.positions[0].stream)) {
    dormitory->release(view);
    task.positions[0].skip_to(dormitory->offset);
    task.reached = std::max(task.reached, dormitory->reached);
  }
  return task;
}

bool Roster::drop_dormant_program() {
  for (; !with_programs_.empty(); with_programs_.pop_front()) {
    Task* task = find(with_programs_.front());
    if (task == nullptr) continue;
    task->is_queued = false;
    if (task->dormant_bytes == 0) continue;
    dormant_bytes_ -= std::exchange(task->dormant_bytes, 0);
    task->program.reset();
    with_programs_.pop_front();
    return true;
  }
  return false;
}

}  // namespace weir::runtime
