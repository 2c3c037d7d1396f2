// Keeps a query that does not come back, as from a user's endless function, from being beyond help.
//
// A timer measures each *turn*: the time that one query spends on one batch, or on ending its step.
// It cancels a long turn if another transaction waits for one of the step's locks, so that whoever
// may pause or drop a query needs no right to signal the worker. It also cancels one that exceeds
// weir.batch_timeout. If the function catches that again and again, it ends the worker.
#pragma once

#include "pg/locks.h"
#include "pg/transaction.h"

namespace weir::runtime {

extern int batch_timeout;  // in milliseconds; 0 for none

// In microseconds.
inline constexpr int64 kLongTurn = 1'000'000;

namespace detail {
void start_watch();
void stop_watch();
pg::Error explain_cancel(const pg::Error& error);
}  // namespace detail

// Like pg::try_transaction(). Having given way to another transaction is a conflict
// (runtime/faults.h).
template <typename Body>
[[nodiscard]] std::optional<pg::Error> try_watched_transaction(Body body) {
  const auto error = pg::try_transaction([&] {
    detail::start_watch();
    try {
      body();
    } catch (...) {
      detail::stop_watch();
      throw;
    }
    detail::stop_watch();
  });
  return error ? std::optional(detail::explain_cancel(*error)) : std::nullopt;
}

// Tells of a lock that the transaction has taken.
void watch_lock(pg::RelationLock lock);

// Also shows the query in weir.workers. InvalidOid stands for the worker's own work.
void begin_turn(Oid query);

// How long the present turn has lasted, or the one that an error ended; in microseconds, rounded
// down to the timer's period.
int64 turn_time();

}  // namespace weir::runtime
