#include "runtime/workers/launcher.h"

#include <algorithm>
#include <csignal>
#include <optional>
#include <utility>
#include <vector>

#include "pg/rows.h"
#include "pg/transaction.h"
#include "runtime/connectors/crews.h"
#include "runtime/workers/crew.h"
#include "stream/backlog.h"
#include "stream/signals.h"

extern "C" {
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"
}

namespace weir::runtime {
namespace {

// In microseconds.
constexpr int64 kSlotRetryTime = 100'000;
constexpr int64 kExitPatience = 5 * USECS_PER_SEC;
constexpr int64 kBetweenWarnings = 5 * USECS_PER_MINUTE;

// A worker that leaves at once may have failed to start, so the next ones wait longer and longer.
constexpr int64 kShortLife = 100'000;
constexpr int kShortLivesForgiven = 20;
constexpr int64 kBackoff = USECS_PER_SEC;

class Launcher {
 public:
  [[noreturn]] void run() {
    for (bool first = true;; first = false) {
      if (stream::signals().databases_changed.exchange(false) || first) read_databases();
      const std::optional<TimestampTz> next = pg::call([&] { return start_workers(); });
      pg::call([&] {
        const long timeout =
            next ? TimestampDifferenceMilliseconds(GetCurrentTimestamp(), *next) : -1;
        WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (next ? WL_TIMEOUT : 0),
                  std::min<long>(timeout, INT_MAX), PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
        if (std::exchange(ConfigReloadPending, 0) != 0) ProcessConfigFile(PGC_SIGHUP);
      });
    }
  }

 private:
  struct Known {
    Oid id = InvalidOid;
    bool allows_connections = false;
    bool untried = true;
    BackgroundWorkerHandle* worker = nullptr;
    TimestampTz started_at = 0;
    int short_lives = 0;
  };

  void read_databases() {
    // A slot that is taken after this may be of a database that the scan does not see yet.
    std::vector<Oid> with_slots;
    for (const stream::Database& slot : stream::signals().databases) with_slots.push_back(slot.id);

    std::vector<Known> databases;
    const auto error = pg::try_transaction([&] {
      pg::call([&] {
        Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
        TableScanDesc scan = table_beginscan_catalog(catalog, 0, nullptr);
        for (HeapTuple row = nullptr;
             (row = heap_getnext(scan, ForwardScanDirection)) != nullptr;) {
          const auto* database = reinterpret_cast<Form_pg_database>(GETSTRUCT(row));
          if (database->datconnlimit == DATCONNLIMIT_INVALID_DB) continue;
          const auto known = std::ranges::find(databases_, database->oid, &Known::id);
          databases.push_back(known != databases_.end() ? *known : Known{database->oid});
          databases.back().allows_connections = database->datallowconn;
        }
        table_endscan(scan);
        table_close(catalog, AccessShareLock);
      });
    });
    if (error) throw pg::Error(*error);
    databases_ = std::move(databases);
    for (const Oid id : with_slots) {
      if (OidIsValid(id) && std::ranges::count(databases_, id, &Known::id) == 0) {
        pg::call([&] { stream::free_database(id); });
      }
    }
  }

  // Raises.
  static bool still_has_worker(Known& known, TimestampTz now) {
    if (known.worker == nullptr) return false;
    pid_t pid = 0;
    if (GetBackgroundWorkerPid(known.worker, &pid) != BGWH_STOPPED) return true;
    pfree(std::exchange(known.worker, nullptr));
    known.short_lives = now - known.started_at < kShortLife ? known.short_lives + 1 : 0;
    return false;
  }

  // When a database's next worker is due, if ever. Raises.
  static std::optional<TimestampTz> due_time(const Known& known) {
    if (known.worker != nullptr) return std::nullopt;
    std::optional<TimestampTz> due;
    if (known.untried && known.allows_connections) due = 0;
    if (const stream::Database* slot = stream::find_database(known.id)) {
      LWLockAcquire(stream::signals().lock, LW_SHARED);
      if (slot->wake_at != 0 && !due) due = slot->wake_at;
      if (slot->wanted) due = 0;
      if (slot->holds > 0 || slot->worker != nullptr) due.reset();
      LWLockRelease(stream::signals().lock);
    }
    if (due && known.short_lives > kShortLivesForgiven)
      due = std::max(*due, known.started_at + kBackoff);
    return due;
  }

  // Raises.
  static bool start_worker(Known& known, TimestampTz now) {
    BackgroundWorker worker = describe_worker("pg_weir worker", "weir_worker_main");
    worker.bgw_main_arg = ObjectIdGetDatum(known.id);
    worker.bgw_notify_pid = MyProcPid;
    MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
    const bool started = RegisterDynamicBackgroundWorker(&worker, &known.worker);
    MemoryContextSwitchTo(outer);
    if (started) {
      known.untried = false;
      known.started_at = now;
    }
    return started;
  }

  // Returns when to look again. Whoever has waited longest goes first. Raises.
  std::optional<TimestampTz> start_workers() {
    std::ranges::sort(databases_, {}, &Known::started_at);
    const TimestampTz now = GetCurrentTimestamp();
    std::optional<TimestampTz> next;
    int spare = spare_workers(0);
    for (Known& known : databases_) spare -= still_has_worker(known, now) ? 1 : 0;
    bool is_short = spare < 0;
    for (Known& known : databases_) {
      std::optional<TimestampTz> due = due_time(known);
      if (due && *due <= now) {
        is_short = is_short || spare-- == 0 || !start_worker(known, now);
        due = is_short ? std::optional(now + kSlotRetryTime) : std::nullopt;
      }
      if (due) next = std::min(next.value_or(*due), *due);
    }
    if (const auto again = connectors_.start_workers(now))
      next = std::min(next.value_or(*again), *again);
    stream::signals().workers_are_short = is_short;
    if (is_short) ask_for_slots(now);
    return next;
  }

  // Raises.
  void ask_for_slots(TimestampTz now) {
    for (const stream::Database& slot : stream::signals().databases) {
      if (PGPROC* worker = slot.worker) SetLatch(&worker->procLatch);
    }
    for (const stream::Seat& seat : stream::signals().seats) {
      if (PGPROC* hand = seat.process) SetLatch(&hand->procLatch);
    }
    const bool none_running = std::ranges::none_of(databases_, &Known::worker);
    if (none_running && now - warned_at_ > kBetweenWarnings) {
      warned_at_ = now;
      ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
              errmsg("pg_weir cannot start a worker, because all slots are taken"),
              errhint("Raise %s.", max_workers == 0 ? "weir.max_workers" : "max_worker_processes"));
    }
  }

  std::vector<Known> databases_;
  ConnectorCrews connectors_;
  TimestampTz warned_at_ = 0;
};

void end_hold(void* database) {
  --static_cast<stream::Database*>(database)->holds;
  stream::wake_launcher();
}

// The server would wait too, but DROP DATABASE WITH (FORCE) first demands the right to end every
// process that it finds. Raises.
void stop_workers(Oid database, int first) {
  if (first != 0) kill(first, SIGTERM);
  const TimestampTz deadline = GetCurrentTimestamp() + kExitPatience;
  while ((end_connector_workers(database) || end_hands(database) ||
          BackendPidGetProc(first) != nullptr) &&
         GetCurrentTimestamp() < deadline) {
    stream::pause_briefly();
  }
}

}  // namespace

void register_launcher() {
  if (IsBinaryUpgrade) return;
  BackgroundWorker launcher = describe_worker("pg_weir launcher", "weir_launcher_main");
  launcher.bgw_restart_time = 1;
  RegisterBackgroundWorker(&launcher);
}

void hold_off_worker(Oid database) {
  stream::Database* held = stream::claim_database(database);
  if (held == nullptr) return;
  auto* release = static_cast<MemoryContextCallback*>(
      MemoryContextAlloc(CurTransactionContext, sizeof(MemoryContextCallback)));
  *release = {end_hold, held, nullptr};
  MemoryContextRegisterResetCallback(CurTransactionContext, release);
  LWLockAcquire(stream::signals().lock, LW_EXCLUSIVE);
  ++held->holds;
  const PGPROC* worker = held->worker;
  const int pid = worker == nullptr ? 0 : worker->pid;
  LWLockRelease(stream::signals().lock);
  if (!stream::is_worker()) stop_workers(database, pid);
}

extern "C" PGDLLEXPORT void weir_launcher_main(Datum /*argument*/) {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnection(nullptr, nullptr, 0);
  SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
  stream::signals().launcher = MyProc;
  on_shmem_exit([](int, Datum) { stream::signals().launcher = nullptr; }, 0);
  pg::entry([] { Launcher().run(); });
}

}  // namespace weir::runtime
