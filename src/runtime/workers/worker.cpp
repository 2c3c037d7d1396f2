// A database's first worker. It runs rounds while there is work, and sleeps on its latch when
// there is none. It leaves if the database has no stream, or if another database needs its slot;
// the launcher starts one again when one is wanted.

#include <algorithm>

#include "catalog/schema.h"
#include "pg/transaction.h"
#include "runtime/joins/table_watch.h"
#include "runtime/workers/abandoned_steps.h"
#include "runtime/workers/crew.h"
#include "runtime/workers/scheduler.h"
#include "runtime/workers/watchdog.h"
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

// In microseconds.
constexpr int64 kShortestTurn = USECS_PER_SEC;  // of a busy worker, while other databases wait

// Under a flood of small commits, rounds that are further apart each take many of them, and leave
// the processor to the writers. A round costs about as much as a commit does.
class Pace {
 public:
  // How long to wait after a round that began then, in microseconds.
  int64 pause_after(TimestampTz began, int64 commits_placed) {
    const TimestampTz now = GetCurrentTimestamp();
    if (now - since_ >= kSampleTime) {
      is_flooded_ = (commits_placed - commits_) * kFloodGap > now - since_;
      since_ = now;
      commits_ = commits_placed;
    }
    return is_flooded_ ? std::clamp<int64>(began + kRoundInterval - now, 0, kRoundInterval) : 0;
  }

 private:
  static constexpr int64 kSampleTime = 20'000;
  static constexpr int64 kFloodGap = 600;  // between commits, on average
  static constexpr int64 kRoundInterval = 4000;

  TimestampTz since_ = 0;
  int64 commits_ = 0;
  bool is_flooded_ = false;
};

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
  Pace pace;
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
    const int64 pause = pace.pause_after(now, scheduler.commits_placed());
    if (pause > 0 && database.served == database.tickets) pg_usleep(pause);
  }
}

bool has_extension() {
  bool installed = false;
  pg::in_transaction([&] { installed = OidIsValid(pg::call(catalog::internal_schema)); });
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
