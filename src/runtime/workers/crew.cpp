#include "runtime/workers/crew.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "pg/identity.h"
#include "pg/memory.h"
#include "runtime/joins/table_watch.h"

extern "C" {
#include "access/xact.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/sinval.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {

int max_workers = -1;
int workers_per_database = 2;

namespace {

using stream::Seat;
using stream::signals;

// Seat::state is the number of a hiring, which is a multiple of kStates, plus one of these.
enum State : uint8 { kFree, kReserved, kTaken, kDismissed, kStates };

bool is_free(const Seat& seat) { return seat.state % kStates == kFree; }
uint64 hiring_of(const Seat& seat) { return seat.state / kStates * kStates; }

bool move(Seat& seat, uint64 hiring, State from, State to) {
  uint64 expected = hiring + from;
  return seat.state.compare_exchange_strong(expected, hiring + to);
}

void send_off(Seat& seat, uint64 hiring) {
  if (move(seat, hiring, kReserved, kFree) || !move(seat, hiring, kTaken, kDismissed)) return;
  if (PGPROC* process = seat.process) SetLatch(&process->procLatch);
}

// Of this database, in the seats before `end`.
int hands_before(const Seat* end) {
  return static_cast<int>(std::count_if(signals().seats.cbegin(), end, [](const Seat& seat) {
    return !is_free(seat) && seat.database == MyDatabaseId;
  }));
}

void leave_seat(int /*code*/, Datum database) {
  Seat& seat = *stream::my_seat;
  TableWatch::clear_all();
  seat.process = nullptr;
  seat.current_query = InvalidOid;
  seat.state = hiring_of(seat) + kFree;
  stream::wake(*reinterpret_cast<stream::Database*>(DatumGetPointer(database)));
  stream::wake_launcher();
}

}  // namespace

int spare_workers(int first_workers) {
  const int most = max_workers < 0 ? std::max(max_worker_processes / 2, 1) : max_workers;
  const auto free_seats = std::ranges::count_if(signals().seats, is_free);
  return most - first_workers - static_cast<int>(std::ssize(signals().seats) - free_seats);
}

BackgroundWorker describe_worker(const char* type, const char* function) {
  BackgroundWorker worker{};
  strlcpy(worker.bgw_name, type, sizeof worker.bgw_name);
  strlcpy(worker.bgw_type, type, sizeof worker.bgw_type);
  strlcpy(worker.bgw_library_name, "pg_weir", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, function, sizeof worker.bgw_function_name);
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  return worker;
}

void connect_worker(Oid database) {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
  const auto set = [](const char* name, const char* value) {
    if (GetConfigOption(name, true, false) != nullptr)
      SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
  };
  set("default_transaction_isolation", "read committed");
  set("default_transaction_read_only", "off");
  set("search_path", "pg_catalog, pg_temp");
  set("transaction_timeout", "0");
  set("exit_on_error", "off");
  set("session_replication_role", "origin");
  // A step that a crash loses is simply done again, from events that came before it in the WAL.
  set("synchronous_commit", "off");
  // For the locks that a step cannot foresee. While it waits, so do all other queries.
  set("lock_timeout", "100ms");
  StartTransactionCommand();
  pg::let_session_user_follow();
  CommitTransactionCommand();
  MemoryContextSwitchTo(TopMemoryContext);
}

bool handle_signals() {
  const bool reload = ConfigReloadPending != 0;
  try {
    pg::call([&] {
      if (reload) {
        ConfigReloadPending = 0;
        ProcessConfigFile(PGC_SIGHUP);
      }
      if (catchupInterruptPending != 0) ProcessCatchupInterrupt();
      CHECK_FOR_INTERRUPTS();
    });
  } catch (const pg::Error& error) {
    // Between rounds there is nothing to cancel.
    if (error.sqlstate() != ERRCODE_QUERY_CANCELED) throw;
  }
  return reload;
}

void sleep_until(std::optional<TimestampTz> time) {
  long timeout = time ? TimestampDifferenceMilliseconds(GetCurrentTimestamp(), *time) : -1;
  // Statistics are held back for a while, and autovacuum needs them.
  if (const long again = pgstat_report_stat(false); again > 0) {
    timeout = timeout < 0 ? again : std::min(timeout, again);
  }
  pgstat_report_activity(STATE_IDLE, nullptr);
  WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (timeout < 0 ? 0 : WL_TIMEOUT),
            std::min<long>(timeout, INT_MAX), PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
}

int Hand::available() {
  const int room = workers_per_database - 1 - hands_before(signals().seats.cend());
  if (room <= 0 || signals().workers_are_short) return 0;
  const auto first_workers = std::ranges::count_if(
      signals().databases, [](const stream::Database& each) { return each.worker != nullptr; });
  return std::clamp(spare_workers(static_cast<int>(first_workers)), 0, room);
}

std::unique_ptr<Hand> Hand::hire(const char* function, uint32 argument) {
  auto& seats = signals().seats;
  Seat* seat = seats.end();
  uint64 hiring = 0;
  pg::call([&] {
    LWLockAcquire(signals().lock, LW_EXCLUSIVE);
    if (available() > 0) seat = std::ranges::find_if(seats, is_free);
    if (seat != seats.end()) {
      hiring = hiring_of(*seat) + kStates;
      seat->database = MyDatabaseId;
      seat->argument = argument;
      seat->is_busy = false;
      for (std::atomic<Oid>& loan : seat->loans) loan = InvalidOid;
      seat->state = hiring + kReserved;
    }
    LWLockRelease(signals().lock);
  });
  if (seat == seats.end()) return nullptr;

  auto hand = std::make_unique<Hand>(*seat, hiring);
  BackgroundWorker worker = describe_worker("pg_weir extra worker", function);
  worker.bgw_main_arg = UInt64GetDatum(hiring * seats.size() + (seat - seats.begin()));
  worker.bgw_notify_pid = MyProcPid;
  const bool is_registered = pg::call_in(
      TopMemoryContext, [&] { return RegisterDynamicBackgroundWorker(&worker, &hand->handle_); });
  return is_registered ? std::move(hand) : nullptr;
}

// Neither of these can fail.
Hand::~Hand() {
  dismiss();
  if (handle_ != nullptr) pfree(handle_);
}

bool Hand::is_gone() const {
  pid_t pid = 0;
  return hiring_of(seat_) != hiring_ || is_free(seat_) ||
         pg::call([&] { return GetBackgroundWorkerPid(handle_, &pid); }) == BGWH_STOPPED;
}

void Hand::dismiss() const { send_off(seat_, hiring_); }

void Hand::if_seated(const std::function<void(Seat&)>& change) const {
  pg::call([&] {
    LWLockAcquire(signals().lock, LW_SHARED);
    if (hiring_of(seat_) == hiring_) change(seat_);
    LWLockRelease(signals().lock);
  });
}

void Hand::wake() const {
  if (PGPROC* process = seat_.process) SetLatch(&process->procLatch);
}

std::optional<uint32> report_for_work(Datum argument) {
  auto& seats = signals().seats;
  Seat& seat = seats[DatumGetUInt64(argument) % seats.size()];
  const stream::Database* database = stream::find_database(seat.database);
  if (database == nullptr ||
      !move(seat, DatumGetUInt64(argument) / seats.size(), kReserved, kTaken))
    return std::nullopt;
  stream::my_seat = &seat;
  on_shmem_exit(leave_seat, PointerGetDatum(database));
  seat.process = MyProc;
  if (seat.state % kStates == kDismissed) return std::nullopt;
  connect_worker(seat.database);
  return seat.argument;
}

bool is_dismissed() {
  return stream::my_seat->state % kStates == kDismissed || signals().workers_are_short ||
         hands_before(stream::my_seat) + 1 >= workers_per_database;
}

bool end_hands(Oid database) {
  bool had_any = false;
  for (Seat& seat : signals().seats) {
    const uint64 hiring = hiring_of(seat);
    if (is_free(seat) || seat.database != database) continue;
    had_any = true;
    send_off(seat, hiring);
    const PGPROC* process = seat.process;
    const int pid = process == nullptr ? 0 : process->pid;
    if (pid != 0 && seat.state == hiring + kDismissed) kill(pid, SIGTERM);
  }
  return had_any;
}

}  // namespace weir::runtime
