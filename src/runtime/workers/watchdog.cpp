#include "runtime/workers/watchdog.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "stream/signals.h"

extern "C" {
#include "storage/proc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {

int batch_timeout = 0;

namespace {

constexpr int kPeriod = 250;  // milliseconds
constexpr int kCancelsBeforeExit = 4;

enum class Reason { kNone, kInTheWay, kTimeout };

// All of these are shared with the signal handler. Periods are counted, and not read off a clock,
// so a machine that was suspended has had no long turn.
std::atomic<int> periods;
std::atomic<int> cancels;
std::atomic<Reason> reason;
std::atomic<bool> in_query;
std::atomic<bool> locks_are_changing;
std::vector<pg::RelationLock> held_locks;

// A signal handler cannot lock the lock table. Its entries never leave shared memory, though, so
// the worst that a race can do is to have a step repeated.
bool waits_for_held_lock(const volatile PGPROC& process) {
  const LOCK* awaited = process.waitLock;
  const LOCKMODE mode = process.waitLockMode;
  if (awaited == nullptr || &process == MyProc || mode > MaxLockMode) return false;
  return std::ranges::any_of(held_locks, [&](pg::RelationLock lock) {
    const LOCKTAG tag = pg::relation_tag(lock.relation);
    return memcmp(&tag, &awaited->tag, sizeof tag) == 0 && DoLockModesConflict(mode, lock.mode);
  });
}

Reason reason_to_cancel() {
  if (batch_timeout > 0 && turn_time() >= int64{batch_timeout} * 1000) return Reason::kTimeout;
  if (turn_time() < kLongTurn || locks_are_changing) return Reason::kNone;
  const std::span processes(ProcGlobal->allProcs, ProcGlobal->allProcCount);
  return std::ranges::any_of(processes, waits_for_held_lock) ? Reason::kInTheWay : Reason::kNone;
}

void on_timer() {
  ++periods;
  if (!in_query || QueryCancelPending != 0) return;
  const Reason found = reason_to_cancel();
  if (found == Reason::kNone) return;
  reason = found;
  (++cancels > kCancelsBeforeExit ? ProcDiePending : QueryCancelPending) = 1;
  InterruptPending = 1;
}

// Raises.
TimeoutId timer() {
  static const TimeoutId kTimer = RegisterTimeout(USER_TIMEOUT, on_timer);
  return kTimer;
}

}  // namespace

namespace detail {

void start_watch() {
  held_locks.clear();
  reason = Reason::kNone;
  begin_turn(InvalidOid);
  pg::call([] {
    enable_timeout_every(timer(), TimestampTzPlusMilliseconds(GetCurrentTimestamp(), kPeriod),
                         kPeriod);
  });
}

void stop_watch() {
  pg::call([] { disable_timeout(timer(), false); });
  // The turn has ended by itself before it noticed.
  if (reason != Reason::kNone) QueryCancelPending = 0;
  stream::my_current_query() = InvalidOid;
}

pg::Error explain_cancel(const pg::Error& error) {
  if (error.sqlstate() != ERRCODE_QUERY_CANCELED || reason == Reason::kNone) return error;
  ErrorData data = error.data();
  if (reason == Reason::kInTheWay) data.sqlerrcode = ERRCODE_LOCK_NOT_AVAILABLE;
  data.message = const_cast<char*>(reason == Reason::kInTheWay
                                       ? "another transaction needs a lock that the step holds"
                                       : "one batch has taken longer than weir.batch_timeout");
  return pg::Error(data);
}

}  // namespace detail

void watch_lock(pg::RelationLock lock) {
  locks_are_changing = true;
  held_locks.push_back(lock);
  locks_are_changing = false;
}

void begin_turn(Oid query) {
  periods = 0;
  cancels = 0;
  in_query = OidIsValid(query);
  stream::my_current_query() = query;
}

// The first period began before the turn did.
int64 turn_time() { return int64{std::max(0, periods - 1)} * kPeriod * 1000; }

}  // namespace weir::runtime
