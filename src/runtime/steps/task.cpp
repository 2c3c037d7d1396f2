#include "runtime/steps/task.h"

#include <algorithm>
#include <utility>

#include "catalog/load_options.h"
#include "catalog/schema.h"
#include "catalog/transform.h"
#include "catalog/view.h"
#include "pg/nodes.h"
#include "runtime/faults.h"
#include "runtime/workers/watchdog.h"
#include "stream/signals.h"

extern "C" {
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// In microseconds.
constexpr int64 kFirstBackoff = 50'000;
constexpr int64 kLongestConflictBackoff = 1'000'000;
constexpr int64 kLongestBackoff = 30'000'000;
constexpr int64 kLongestRest = 600'000'000;

// After a long turn that came to nothing, the other queries get this many times as long.
constexpr int kRestFactor = 10;

constexpr int kCarefulSteps = 8;

// In microseconds. Turns this long tell what an event costs, however few there were; but after a
// short step it takes the second length, as the process may only have waited for a processor.
constexpr int64 kTellingTime = 10'000;
constexpr int64 kSurelyTellingTime = 100'000;

constexpr int64 kStepsInMaxLag = 8;
constexpr int64 kShortestStep = 5'000;

bool is_same_point(const catalog::Position& one, const catalog::Position& other) {
  return one.stream == other.stream && one.next == other.next;
}

// Rises whenever this process learns that a function may have changed.
uint64 function_changes() {
  static uint64 changes = 0;
  static bool listening = false;
  if (!std::exchange(listening, true)) {
    pg::call([] {
      CacheRegisterSyscacheCallback(
          PROCOID, [](Datum, int, uint32) { ++changes; }, 0);
    });
  }
  return changes;
}

// Raises.
bool names_a_view(Query* query, Oid definition) {
  return pg::any_node(query, [&](Node* node, Index) {
    const auto* entry = pg::as<RangeTblEntry>(node);
    return IsA(node, RangeTblEntry) && entry->relkind == RELKIND_VIEW && entry->relid != definition;
  });
}

void log_failure(const Task& task, const pg::Error& error) {
  ereport(WARNING, errcode(error.sqlstate()),
          errmsg("%s %s has failed: %s", catalog::noun_for(task.view),
                 catalog::qualified_name(task.view), error.what()),
          error.data().context == nullptr ? 0 : errdetail_internal("%s", error.data().context),
          errhint("It keeps its last result, loses nothing, and will be tried again."));
}

// Shows the error in weir.queries, if it is news.
void record_failure(Task& task, const pg::Error& error) {
  const auto unrecorded = pg::try_transaction([&] {
    if (!task.claim()) return;
    pg::call([&] {
      const char* known = catalog::read_status(task.view).error_message;
      if (known != nullptr && strcmp(known, error.what()) == 0) return;
      log_failure(task, error);
      task.write_status(&error, false);
    });
    task.has_error = true;
  });
  if (unrecorded) throw pg::Error(error);
}

}  // namespace

void Task::find_definition() {
  const Oid before = std::exchange(definition, catalog::definition_of(view));
  if (definition == before) return;
  program.reset();
  locks.clear();
  tables.clear();
  stop.reset();
  stopped_under.reset();
  gate.reset();
  shedder.reset();
  runs = {};
  is_linked = is_examined = false;
  careful_steps = failures = 0;
}

void Task::refresh() {
  const catalog::ViewOptions options = catalog::view_options(view);
  is_transform = options.is_transform;
  every = options.every;
  pause_on_error = options.pause_on_error;
  notify = options.notify == nullptr ? "" : options.notify;

  const catalog::Status status = catalog::read_status(view);
  const catalog::StoredPositions stored = catalog::read_stored_positions(view);
  bool was_moved = false;
  // While it stays marked, only this process has moved it, and knows best how far.
  if (!std::exchange(is_marked, stored.is_dormant) || !is_marked) {
    const pg::Array<catalog::Position> current = stored.current();
    was_moved = !std::ranges::equal(current, positions, is_same_point);
    positions.assign(current.begin(), current.end());
  }
  if (was_moved) {
    due.clear();
    reached = {};
  }
  paused = status.paused;
  seeded = status.seeded;
  has_error = status.error_code != nullptr;
  if (!has_error) stopped_under.reset();
  if (paused || !pause_on_error || was_moved) stop.reset();

  const catalog::LoadOptions load = catalog::load_options(catalog::stored_view_options(view).ours);
  if (std::exchange(priority, load.priority) != load.priority) is_linked = false;
  // Events that have waited while it could not run get new deadlines.
  if (std::exchange(max_lag, load.max_lag) != load.max_lag || !load.sheds() || paused ||
      has_error || was_moved) {
    shedder.reset();
  }
  if (load.sheds() && !shedder) shedder = std::make_unique<Shedder>(max_lag.value());
}

int64 Task::backlog() const {
  int64 events = 0;
  for (std::size_t i = 0; i < due.size(); ++i)
    events += std::max<int64>(due[i].events - positions[i].next.events, 0);
  return events;
}

std::optional<int64> Task::longest_step() const {
  if (!max_lag) return std::nullopt;
  return std::max(*max_lag / kStepsInMaxLag, kShortestStep);
}

void Task::note_costs(int64 events, const std::map<Oid, int64>& written) {
  if (events == 0) return;
  const auto per_event = [&](int64 all) {
    return static_cast<double>(all) / static_cast<double>(events);
  };
  // A short step is mostly overhead, and so can only show that the cost has fallen.
  const int64 telling_time = was_brief ? kSurelyTellingTime : kTellingTime;
  const bool is_telling = events >= engine::kBatchRows || turns_time > telling_time;
  was_brief = turns_time <= kTellingTime;
  if (!is_telling && per_event(turns_time + saved_time) >= lone_time_per_event) return;
  time_per_event = per_event(turns_time);
  lone_time_per_event = per_event(turns_time + saved_time);
  is_timed = true;
  yields.clear();
  for (const auto& [stream, count] : written) yields[stream] = per_event(count);
}

const catalog::Position* Task::position_in(Oid stream) const {
  const auto found = std::ranges::find(positions, stream, &catalog::Position::stream);
  return found == positions.end() ? nullptr : &*found;
}

bool Task::has_read_what_is_due() const {
  return due.empty() || std::ranges::equal(positions, due, &catalog::Offset::reaches,
                                           &catalog::Position::next, &catalog::Head::end);
}

void Task::write_status(const pg::Error* error, bool pause) const {
  catalog::Status status = catalog::read_status(view);
  status.paused = pause;
  status.seeded = seeded;
  status.error_code = error == nullptr ? nullptr : pstrdup(unpack_sql_state(error->sqlstate()));
  status.error_message = error == nullptr ? nullptr : error->what();
  catalog::write_status(view, status);
}

bool Task::is_resting() {
  // A transaction begins by taking in what has changed.
  if (stopped_under && !pg::try_transaction([] {}) && stopped_under != function_changes()) {
    stopped_under.reset();
    not_before = 0;
  }
  return stopped_under.has_value();
}

bool Task::try_lock(pg::RelationLock lock) {
  if (pg::call([&] { return ConditionalLockRelationOid(lock.relation, lock.mode); })) {
    watch_lock(lock);
    return true;
  }
  awaited = lock;
  not_before = GetCurrentTimestamp() + kLockRetryTime;
  return false;
}

bool Task::claim() {
  awaited.reset();
  if (!try_lock({definition, catalog::kStepLock})) return false;
  const bool was_replaced = pg::call([&] {
    pg::renew_snapshot();
    if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(definition))) {
      refresh();
      return false;
    }
    // The roster may have been read after the commit, but before the catalog's caches knew of it.
    is_marked = false;
    paused = !catalog::is_continuous_view(view);
    if (!paused) find_definition();
    return !paused;
  });
  return was_replaced ? claim() : !paused;
}

void Task::find_gate() {
  if (gate) return;
  engine::Gate found;
  if (!program || plan::may_have_gate(*program->context().plan)) {
    const pg::OwnedContext memory("pg_weir gate");
    engine::Arena arena;
    const plan::Gate planned = pg::call_in(memory.get(), [&] {
      Query* query = catalog::query_of_view(definition);
      const bool has_views = names_a_view(query, definition);
      const plan::Plan& outline = *plan::outline_of(query, catalog::view_options(view));
      reads_directly = outline.inputs[0]->kind == plan::Input::Kind::kStream && !has_views;
      return plan::gate_of(outline, arena);
    });
    for (const plan::GateTerm& term : planned.terms) found.require(term.column, term.ranges.span());
    // A transform may have to pass it on.
    occasions = planned.occasions | (is_transform ? plan::kPunctuation : 0);
  }
  gate = std::move(found);
}

bool Task::lock_and_compile() {
  const auto lock_all = [&] {
    return std::ranges::all_of(locks, [&](pg::RelationLock lock) { return try_lock(lock); });
  };
  if (!lock_all()) return false;
  if (!program || program->is_out_of_date()) {
    program.reset();
    program = std::make_unique<Program>(view);
  }
  if (!std::ranges::equal(program->streams(), positions, {}, {}, &catalog::Position::stream))
    throw engine::CorruptData("a query's positions are in other streams than it reads");
  caches_target = program->caches_target();
  std::vector<pg::RelationLock> needed = program->locks();
  if (needed == locks) return true;
  locks = std::move(needed);
  is_linked = false;
  return lock_all();
}

void Task::pause(const pg::Error& error) {
  bool is_written = false;
  const auto failure = pg::try_transaction([&] {
    if (!claim() || !pause_on_error) return;
    pg::call([&] { write_status(&error, true); });
    is_written = true;
  });
  if (failure) return after_error(*failure, false);
  if (!is_written) return;
  paused = true;
  has_error = true;
  stop.reset();
}

void Task::after_error(const pg::Error& error, bool may_be_an_event, int64 lost) {
  if (may_be_an_event && std::exchange(careful_steps, kCarefulSteps) == 0) return;
  const bool was_long = lost >= kLongTurn;
  const int64 backoff = std::min(kFirstBackoff << std::min(failures++, 20),
                                 is_conflict(error) ? kLongestConflictBackoff : kLongestBackoff);
  const int64 rest = was_long ? std::min(lost * kRestFactor, kLongestRest) : 0;
  not_before = GetCurrentTimestamp() + std::max(backoff, rest);
  stopped_under.reset();
  // A borrower gives it back for another try. What it recorded could come after the cause has been
  // mended, and too late for the round in which weir.sync() has failed queries tried again.
  if (is_conflict(error) || (stream::my_seat != nullptr && !was_long)) return;
  const uint64 functions = function_changes();
  record_failure(*this, error);
  if (was_long && has_error &&
      ERRCODE_TO_CATEGORY(error.sqlstate()) == ERRCODE_OPERATOR_INTERVENTION) {
    stopped_under = functions;
  }
}

}  // namespace weir::runtime
