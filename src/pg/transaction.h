// Transactions and subtransactions around C++ code. A body may throw; see error.h about raising.
#pragma once

#include <optional>

#include "pg/error.h"

extern "C" {
#include "utils/resowner.h"
#include "utils/snapmgr.h"
}

namespace weir::pg {

namespace detail {
void begin_transaction();
void commit_transaction();
void abort_transaction();

struct Savepoint {
  MemoryContext memory;
  ResourceOwner resources;
};
Savepoint begin_subtransaction();
void end_subtransaction(Savepoint savepoint, bool commit);
}  // namespace detail

// For a background worker: runs `body` in a transaction of its own, with an active snapshot.
// Returns the error, if there was one, once the transaction is rolled back.
template <typename Body>
[[nodiscard]] std::optional<Error> try_transaction(Body body) {
  std::optional<Error> error;
  try {
    detail::begin_transaction();
    body();
    detail::commit_transaction();
  } catch (...) {
    error = Error::current();
  }
  if (error) detail::abort_transaction();
  return error;
}

// Throws that error instead.
template <typename Body>
void in_transaction(Body body) {
  if (const auto error = try_transaction(body)) throw Error(*error);
}

// As try_transaction(), for a subtransaction, which is cheap as long as it writes nothing.
template <typename Body>
[[nodiscard]] std::optional<Error> try_subtransaction(Body body) {
  std::optional<Error> error;
  const detail::Savepoint savepoint = detail::begin_subtransaction();
  try {
    body();
    detail::end_subtransaction(savepoint, true);
  } catch (...) {
    error = Error::current();
  }
  if (error) detail::end_subtransaction(savepoint, false);
  return error;
}

// Runs `body` seeing all that is committed by now, and all of this transaction's own work, at any
// isolation level. Raises.
void push_latest_snapshot();
template <typename Body>
auto with_latest_snapshot(Body body) {
  push_latest_snapshot();
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    PopActiveSnapshot();
  } else {
    const auto result = body();
    PopActiveSnapshot();
    return result;
  }
}

// Runs `body`, which only reads, and gives up the locks that it took. Raises.
template <typename Body>
void without_keeping_locks(Body body) {
  ResourceOwner outer = CurrentResourceOwner;
  ResourceOwner inner = CurrentResourceOwner = ResourceOwnerCreate(outer, "pg_weir");
  body();
  CurrentResourceOwner = outer;
  for (const ResourceReleasePhase phase :
       {RESOURCE_RELEASE_BEFORE_LOCKS, RESOURCE_RELEASE_LOCKS, RESOURCE_RELEASE_AFTER_LOCKS}) {
    ResourceOwnerRelease(inner, phase, false, false);
  }
  ResourceOwnerDelete(inner);
}

// Replaces the active snapshot with such a one. Raises.
void renew_snapshot();

}  // namespace weir::pg
