// A database's first worker. It runs rounds while there is work, and sleeps on its latch when
// there is none. It leaves if the database has no stream, or if another database needs its slot;
// the launcher starts one again when one is wanted.

#include <algorithm>

#include "catalog/schema.h"
#include "pg/transaction.h"
#include "runtime/abandoned_steps.h"
#include "runtime/crew.h"
#include "runtime/scheduler.h"
#include "runtime/table_watch.h"
#include "runtime/watchdog.h"
#include "stream/backlog.h"
#include "stream/signals.h"

extern "C" {
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// In microseconds. Under a flood of small commits, rounds this far apart each take many of them,
// and leave the processor to the writers.
constexpr int64 kRoundInterval = 1000;
constexpr int64 kShortestTurn = USECS_PER_SEC;  // of a busy worker, while other databases wait

// Whether the worker leaves of its own accord, with nothing left undone.
bool finished = false;

void detach(int /*code*/, Datum /*argument*/) {
  stream::Database& database = stream::my_database();
  end_hands(MyDatabaseId);
  TableWatch::clear_all();
  const Oid query = database.current_query;
  if (OidIsValid(query) && database.holds == 0) note_abandoned_step(query);
  begin_turn(InvalidOid);
  if (!finished) database.wanted = true;
  database.worker = nullptr;
  stream::wake_launcher();
}

// Raises.
bool attach(stream::Database& database) {
  LWLockAcquire(stream::signals().lock, LW_EXCLUSIVE);
  const bool free = database.worker == nullptr && database.holds == 0;
  if (free) {
    database.worker = MyProc;
    database.wake_at = 0;
  } else {
    database.wanted = true;
  }
  LWLockRelease(stream::signals().lock);
  if (free) on_shmem_exit(detach, 0);
  return free;
}

void serve(stream::Database& database) {
  Scheduler scheduler;
  const TimestampTz started = GetCurrentTimestamp();
  for (std::optional<TimestampTz> due = 0;;) {
    if (handle_signals()) {
      scheduler.settings_changed();
      due = 0;
    }
    const TimestampTz now = GetCurrentTimestamp();
    const bool has_work = database.wanted || (due && *due <= now);
    if (stream::signals().workers_are_short && now - started > (has_work ? kShortestTurn : 0)) {
      pg::call([&] { LWLockAcquire(stream::signals().lock, LW_EXCLUSIVE); });
      database.wake_at = due ? std::max(*due, now) : 0;
      pg::call([&] { LWLockRelease(stream::signals().lock); });
      return;
    }
    if (!has_work) {
      pg::call([&] { sleep_until(due); });
      continue;
    }

    database.wanted = false;
    pg::call([] { pgstat_report_activity(STATE_RUNNING, "running continuous queries"); });
    scheduler.run_round();
    if (scheduler.is_jobless() && !database.wanted) return;
    due = scheduler.next_round();
    pg::call([] { pgstat_report_stat(false); });
    const int64 spare = now + kRoundInterval - GetCurrentTimestamp();
    if (spare > 0 && database.wanted && database.served == database.tickets) {
      pg_usleep(std::min(spare, kRoundInterval));
    }
  }
}

bool has_extension() {
  bool installed = false;
  const auto error =
      pg::try_transaction([&] { installed = OidIsValid(pg::call(catalog::internal_schema)); });
  if (error) throw pg::Error(*error);
  return installed;
}

}  // namespace

extern "C" PGDLLEXPORT void weir_worker_main(Datum argument) {
  connect_worker(DatumGetObjectId(argument));
  // The launcher also starts a worker just to see whether a database has the extension.
  if (stream::find_database(MyDatabaseId) == nullptr && !pg::entry(has_extension)) return;
  stream::Database& database = stream::my_database();
  if (!attach(database)) return;
  while (end_hands(MyDatabaseId)) stream::pause_briefly();
  pg::entry([&] { serve(database); });
  finished = true;
}

}  // namespace weir::runtime
