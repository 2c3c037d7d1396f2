// The streams and queries of a database, as its worker knows them between transactions.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/program.h"
#include "stream/retention.h"
#include "stream/sequencer.h"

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
};

class Roster {
 public:
  // Whether a newer snapshot could show other definitions. Needs no transaction.
  [[nodiscard]] bool may_be_stale() const;

  // Reads them again, and keeps what it knew of those that are still there. If the extension is
  // missing, or its database is being restored, there are none.
  void reload();

  // Makes the next reload() start from the tables alone, as after a tick that failed.
  void forget_logs();

  std::vector<stream::StreamLog>& logs() { return logs_; }
  [[nodiscard]] const stream::StreamLog* log_of(Oid stream) const;
  std::map<Oid, Task>& tasks() { return tasks_; }

 private:
  void reload_logs(const List* streams);
  void reload_tasks();

  std::optional<uint64> version_;
  std::optional<uint64> prepared_version_;
  std::vector<stream::StreamLog> logs_;  // by OID
  std::map<Oid, Task> tasks_;
};

}  // namespace weir::runtime
