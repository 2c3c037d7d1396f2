#include "stream/numbers.h"

#include <algorithm>
#include <optional>

#include "catalog/progress.h"
#include "catalog/schema.h"
#include "pg/transaction.h"
#include "stream/signals.h"

extern "C" {
#include "storage/lmgr.h"
}

namespace weir::stream {
namespace {

constexpr int64 kReservedAtOnce = 1024;

std::optional<int64> take(Reservation& reserved, Oid sequence) {
  std::optional<int64> number;
  LWLockAcquire(signals().lock, LW_EXCLUSIVE);
  if (reserved.sequence == sequence && reserved.next <= reserved.last) number = reserved.next++;
  LWLockRelease(signals().lock);
  return number;
}

int64 last_of(const Reservation& reserved, Oid sequence) {
  LWLockAcquire(signals().lock, LW_SHARED);
  const int64 last = reserved.sequence == sequence ? reserved.last : 0;
  LWLockRelease(signals().lock);
  return last;
}

// `used` gives a number that is known to have been handed out, or 0.
int64 next_number(Reservation& reserved, const char* name, int64 (*used)()) {
  const Oid sequence = catalog::internal_relation(name);
  std::optional<int64> number = take(reserved, sequence);
  if (number) return *number;

  LockDatabaseObject(RelationRelationId, sequence, 0, ExclusiveLock);
  number = take(reserved, sequence);
  if (!number) {
    // A superuser's setval() may have turned the sequence back.
    number = std::max({catalog::sequence_value(sequence), last_of(reserved, sequence), used()}) + 1;
    const Reservation more{sequence, *number + 1, *number + kReservedAtOnce - 1};
    catalog::set_sequence_value(sequence, more.last);
    LWLockAcquire(signals().lock, LW_EXCLUSIVE);
    reserved = more;
    LWLockRelease(signals().lock);
  }
  UnlockDatabaseObject(RelationRelationId, sequence, 0, ExclusiveLock);
  return *number;
}

}  // namespace

int64 next_commit_number() {
  return next_number(my_database().commit_numbers, "_commit_numbers",
                     [] { return pg::with_latest_snapshot(catalog::read_tick).high; });
}

int64 next_id() {
  return next_number(my_database().ids, "_ids", [] { return int64{0}; });
}

void give_up_reservations() {
  Database& database = my_database();
  LWLockAcquire(signals().lock, LW_EXCLUSIVE);
  database.commit_numbers = database.ids = {};
  LWLockRelease(signals().lock);
}

}  // namespace weir::stream
