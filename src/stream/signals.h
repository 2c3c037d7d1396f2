// Streams: the foreign data wrapper, the log, its order and its retention.
//
// This file is the shared memory through which sessions, workers and the launcher signal each
// other. None of it is data: after a restart it is empty, and everything is looked at afresh.
#pragma once

#include <array>
#include <atomic>
#include <span>

#include "pg/locks.h"

extern "C" {
#include "datatype/timestamp.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
}

namespace weir::stream {

// Counts the commits that change something. A committer calls begin() before its change can be
// seen, and end() afterwards, also if it aborts. An observer notes version() before it takes a
// snapshot; for as long as unchanged_since() that version, a newer snapshot would show no more.
class ChangeCounter {
 public:
  void begin() { ++begun_; }
  void end() { ++ended_; }

  [[nodiscard]] uint64 version() const { return ended_; }
  [[nodiscard]] bool unchanged_since(uint64 version) const { return begun_ == version; }

 private:
  std::atomic<uint64> begun_;
  std::atomic<uint64> ended_;
};

// The numbers of a sequence that are reserved and not yet handed out; see numbers.h.
struct Reservation {
  Oid sequence;
  int64 next;
  int64 last;
};

// See fail_points.h.
struct ArmedFailure {
  std::atomic<int> point;
  std::atomic<int> action;
  std::atomic<int> passes;
};

// See runtime/workers/abandoned_steps.h.
struct AbandonedStep {
  Oid query;
  int times;
  int64 turn_time;
  TimestampTz at;
};

// A database that has the extension. Plain fields are guarded by Signals::lock.
struct Database {
  Oid id;  // InvalidOid in a free slot

  Reservation commit_numbers;
  Reservation ids;

  ChangeCounter definitions;
  // The latest queries that those commits have changed; InvalidOid stands for anything at all.
  std::array<Oid, 128> changed_queries;
  uint64 query_changes;

  std::atomic<bool> wanted;  // there may be work; cleared by the worker before it looks
  std::atomic<bool> in_use;  // somebody wrote or waited, so no restore is under way

  std::atomic<PGPROC*> worker;
  std::atomic<Oid> current_query;
  std::atomic<int> holds;  // commands that need the database to themselves
  TimestampTz wake_at;     // when to start a worker although none is wanted; 0 for never

  std::atomic<TimestampTz> vouched;  // all that was committed by then has its place

  // A round of the worker that begins after a ticket is drawn serves it, and then broadcasts.
  std::atomic<uint64> tickets;
  std::atomic<uint64> served;
  std::atomic<bool> urgent;  // the next round is to run the queries that are not yet due, too
  ConditionVariable round_ended;

  // What kept the last round from its work.
  std::array<pg::RelationLock, 16> awaited_locks;
  int error_code;
  std::array<char, 256> error_message;

  std::array<AbandonedStep, 8> abandoned_steps;
  ArmedFailure failure;
};

// Of a worker that is not its database's first; see runtime/workers/crew.h.
struct Seat {
  std::atomic<uint64> state;
  std::atomic<Oid> database;
  uint32 argument;
  std::atomic<PGPROC*> process;
  std::atomic<Oid> current_query;

  // See runtime/workers/loans.h.
  std::array<std::atomic<Oid>, 256> loans;
  std::atomic<bool> is_busy;
};

// A table of which a worker has a copy in memory.
struct TableWatch {
  std::atomic<Oid> database;  // InvalidOid in a free slot
  std::atomic<Oid> table;
  ChangeCounter changes;
};

struct Signals {
  LWLock* lock;
  std::atomic<PGPROC*> launcher;
  std::atomic<bool> workers_are_short;  // an idle worker should make way for another database
  std::atomic<bool> databases_changed;

  // COMMIT PREPARED, which may have changed anything.
  ChangeCounter prepared;

  std::array<Database, 1024> databases;
  std::array<Seat, 128> seats;
  std::array<ChangeCounter, 1024> streams;  // by a hash; sharing one only costs a needless look
  std::array<TableWatch, 512> watches;
  std::atomic<std::size_t> watches_used;  // none from here on has ever been taken
};

// Called while the library is preloaded.
void request_signals();

// These raise: the first if the library was not preloaded.
Signals& signals();
Database& my_database();

// Null unless this process has one.
extern Seat* my_seat;

// Whether this process runs queries, and where it shows which one. Both raise.
bool is_worker();
std::atomic<Oid>& my_current_query();

// Null if it has no slot; the second tries to give it one.
Database* find_database(Oid id);
Database* claim_database(Oid id);

// Once it has been dropped.
void free_database(Oid id);

ChangeCounter& stream_changes(Oid stream);

// Tells the database's worker that there is work, or the launcher if there is no worker.
void wake(Database& database);
void wake_launcher();

}  // namespace weir::stream
