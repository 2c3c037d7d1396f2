#include "stream/numbers.h"

#include <optional>

#include "catalog/schema.h"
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

int64 next_number(Reservation& reserved, const char* name) {
  const Oid sequence = catalog::internal_relation(name);
  std::optional<int64> number = take(reserved, sequence);
  if (number) return *number;

  LockDatabaseObject(RelationRelationId, sequence, 0, ExclusiveLock);
  number = take(reserved, sequence);
  if (!number) {
    number = catalog::sequence_value(sequence) + 1;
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

int64 next_commit_number() { return next_number(my_database().commit_numbers, "_commit_numbers"); }

int64 next_id() { return next_number(my_database().ids, "_ids"); }

}  // namespace weir::stream
