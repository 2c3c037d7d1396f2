// A query as its worker knows it: where it stands, and when and how it is to step next.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/gate.h"
#include "runtime/program.h"
#include "runtime/steps/shedder.h"
#include "runtime/workers/sweeper.h"
#include "stream/log.h"

namespace weir::runtime {

// In microseconds: how soon a lock that was taken is tried again.
inline constexpr int64 kLockRetryTime = 20'000;

struct Task {
  Oid view = InvalidOid;
  Oid definition = InvalidOid;

  // Its options and its rows, as last read; a step reads them again under its lock.
  bool is_transform = false;
  std::optional<int64> every;
  int priority = 0;
  std::optional<int64> max_lag;
  std::unique_ptr<Shedder> shedder;  // null unless it may shed
  bool pause_on_error = false;
  std::string notify;
  std::vector<catalog::Position> positions;
  bool paused = false;
  bool seeded = false;
  bool has_error = false;
  bool has_retries = false;
  std::vector<Oid> outputs;  // see catalog::read_outputs(); in order

  // By position: the heads that it should have read up to by now. Empty until it is first due.
  std::vector<catalog::Head> due;
  stream::Place due_before;  // the same point

  stream::Place reached;  // it is known to have read all before this

  // See chains.h.
  bool is_linked = false;
  std::vector<Oid> sources;  // the queries whose results it looks up
  int depth = 0;             // above that of all which feed it
  uint64 depth_as_of = 0;    // Links::version()
  int effective_priority = 0;

  // See stepper.h.
  uint64 last_round = 0;
  TimestampTz last_step_at = 0;              // when it ended
  std::optional<TimestampTz> waiting_since;  // if it has been due since then
  std::optional<TimestampTz> wakes_at;       // when it will be due without a new event

  // Unless it is awake, its positions are not kept up to date. See dormancy.h and
  // runtime/workers/loans.h.
  enum class Whereabouts : std::uint8_t { kAwake, kDormant, kLent };
  Whereabouts whereabouts = Whereabouts::kAwake;
  std::optional<engine::Gate> gate;  // once it is known
  plan::Occasions occasions = 0;
  bool reads_directly = false;  // a stream, and no view
  bool is_examined = false;
  bool is_marked = false;
  std::size_t dormant_bytes = 0;
  bool is_queued = false;      // to lose its program
  bool has_come_back = false;  // from a loan, and has not stepped since

  // In microseconds: its turns in the present step, and what the work of others has saved it there.
  int64 turns_time = 0;
  int64 saved_time = 0;

  // For an event in the last long step: its time, that without such savings, and how many events it
  // wrote to each stream.
  static constexpr double kGuessedTime = 0.03;
  double time_per_event = kGuessedTime;
  double lone_time_per_event = kGuessedTime;
  std::map<Oid, double> yields;
  bool is_timed = false;   // or else those are guesses
  bool was_brief = false;  // the last step that read any

  // See slice.h.
  struct Runs {
    engine::Row events = 1;
    int64 least_time = PG_INT32_MAX;
  };
  Runs runs;

  std::unique_ptr<Program> program;
  std::vector<pg::RelationLock> locks;  // as its last program needed them
  std::vector<Oid> tables;              // what it writes, if it slept before it had a program
  bool caches_target = false;
  Sweeper sweeper;
  int64 flush_time = 0;  // in microseconds: how long it took to end its last step

  // After an error it steps alone; and while `careful_steps` last, with care (see
  // Program::process).
  int careful_steps = 0;
  int failures = 0;
  TimestampTz not_before = 0;
  std::optional<pg::RelationLock> awaited;

  // Set when a long turn of its was stopped, to a count of changes to functions.
  std::optional<uint64> stopped_under;

  // With on_error = 'pause': it is to read up to this transaction, and pause.
  struct Stop {
    stream::Place place;
    pg::Error error;
  };
  std::optional<Stop> stop;

  // These raise and throw. With a new definition, it forgets what it knew of the old.
  void find_definition();
  void refresh();

  [[nodiscard]] const catalog::Position* position_in(Oid stream) const;  // or null
  [[nodiscard]] bool has_read_what_is_due() const;

  // The events that are due, and the microseconds that they should take.
  [[nodiscard]] int64 backlog() const;
  [[nodiscard]] double work() const { return time_per_event * static_cast<double>(backlog()); }

  // If it has a max_lag: how long one of its steps, or the wait for one, should be at most.
  [[nodiscard]] std::optional<int64> longest_step() const;

  // After a step that has read so many events, and written these.
  void note_costs(int64 events, const std::map<Oid, int64>& written);

  // Whether there is more to it than reading on.
  [[nodiscard]] bool is_in_trouble() const {
    return paused || has_error || has_retries || !seeded || failures > 0 || awaited || stop ||
           every;
  }

  // Whether another try would most likely hold up all queries again, so that neither weir.sync()
  // nor DDL brings it forward. RESUME ends that, and so does a change to any function. Outside a
  // transaction.
  bool is_resting();

  // Takes a lock without waiting, or puts the task off.
  bool try_lock(pg::RelationLock lock);

  // Whether it may step: it has its definition locked, and is still there and not paused.
  bool claim();

  // After claim(), unless it is known.
  void find_gate();

  // After claim(): whether it has all of its locks, and with them a program that is up to date.
  bool lock_and_compile();

  // Stores its state, with an error or with none. Raises.
  void write_status(const pg::Error* error, bool pause) const;

  // Outside a transaction: pauses it where it stands, for an error that is no one transaction's.
  void pause(const pg::Error& error);

  // Outside a transaction: decides how it will be tried again after an error that may be its own.
  // `lost` is the length of the turn that this ended; see runtime/workers/watchdog.h.
  void after_error(const pg::Error& error, bool may_be_an_event, int64 lost = 0);
};

}  // namespace weir::runtime
