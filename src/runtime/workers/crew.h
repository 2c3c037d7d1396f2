// A database's workers. The first, which the launcher starts, may hire others, its *hands*, and so
// may they. A hand takes a seat in shared memory. None outlasts the first worker, and the next
// first worker begins only once all seats of its database are free.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "stream/signals.h"

extern "C" {
#include "postmaster/bgworker.h"
}

namespace weir::runtime {

// weir.max_workers and weir.workers_per_database.
extern int max_workers;
extern int workers_per_database;

// How many more the cluster may have, beside its hands; negative if it has too many.
int spare_workers(int first_workers);

BackgroundWorker describe_worker(const char* type, const char* function);

// Sets up the process, and connects it. Raises.
void connect_worker(Oid database);

// Between transactions. Returns whether the settings were read again. Throws.
bool handle_signals();

// Until the latch is set, or that time. Raises.
void sleep_until(std::optional<TimestampTz> time);

// A hand, as its hirer holds it. It is dismissed when this object goes.
class Hand {
 public:
  // How many hire() could give now.
  static int available();

  // Null if there is no room for one. The library exports `function`, which takes a Datum and
  // begins with report_for_work(). Throws.
  static std::unique_ptr<Hand> hire(const char* function, uint32 argument);

  Hand(stream::Seat& seat, uint64 hiring) : seat_(seat), hiring_(hiring) {}
  Hand(const Hand&) = delete;
  Hand& operator=(const Hand&) = delete;
  ~Hand();

  // Whether it has left, or could not be started. The hirer's latch is set when it does.
  [[nodiscard]] bool is_gone() const;
  void wake() const;
  void dismiss() const;

  // Once it is gone, that may be another's; so changes go through the second.
  [[nodiscard]] const stream::Seat& seat() const { return seat_; }
  void if_seated(const std::function<void(stream::Seat&)>& change) const;

  // As for shm_mq_attach().
  [[nodiscard]] BackgroundWorkerHandle* handle() const { return handle_; }

 private:
  stream::Seat& seat_;
  uint64 hiring_;
  BackgroundWorkerHandle* handle_ = nullptr;
};

// In a new hand: takes its seat and connects. Returns the hirer's argument, or nothing if it is no
// longer wanted. Raises.
std::optional<uint32> report_for_work(Datum argument);

// Whether this hand should leave: its hirer says so, or its slot is needed. Its latch is set when
// that comes about, or the settings are reloaded.
bool is_dismissed();

// Terminates a database's hands, without waiting. Returns whether it had any.
bool end_hands(Oid database);

}  // namespace weir::runtime
