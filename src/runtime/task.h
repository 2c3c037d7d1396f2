// A query as its worker knows it: where it stands, and when and how it is to step next.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/program.h"
#include "runtime/sweeper.h"

namespace weir::runtime {

struct Task {
  Oid view = InvalidOid;
  Oid definition = InvalidOid;

  // Its options and its rows, as last read; a step reads them again under its lock.
  std::optional<int64> every;
  bool pause_on_error = false;
  std::string notify;
  catalog::Position position;
  bool paused = false;
  bool seeded = false;
  bool has_error = false;
  bool has_retries = false;

  int64 due_until = 0;  // the end of the events that it should have read by now

  std::unique_ptr<Program> program;
  std::vector<pg::RelationLock> locks;  // as its last program needed them
  Sweeper sweeper;

  // After an error it steps alone; and while `careful_steps` last, with care (see
  // Program::process).
  int careful_steps = 0;
  int failures = 0;
  TimestampTz not_before = 0;
  std::optional<pg::RelationLock> awaited;

  // With on_error = 'pause': it is to read up to this transaction, and pause.
  struct Stop {
    int64 position;
    pg::Error error;
  };
  std::optional<Stop> stop;

  // Raises and throws.
  void refresh();

  // Takes a lock without waiting, or puts the task off.
  bool try_lock(pg::RelationLock lock);

  // Whether it may step: it has its definition locked, and is still there and not paused.
  bool claim();

  // Stores its state, with an error or with none. Raises.
  void write_status(const pg::Error* error, bool pause) const;

  // Outside a transaction: pauses it where it stands, for an error that is no one transaction's.
  void pause(const pg::Error& error);

  // Outside a transaction: decides how it will be tried again after an error that may be its own.
  void after_error(const pg::Error& error, bool may_be_an_event);
};

}  // namespace weir::runtime
