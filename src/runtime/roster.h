// The streams and queries of a database, as its worker knows them between transactions.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "runtime/task.h"
#include "stream/retention.h"
#include "stream/sequencer.h"

namespace weir::runtime {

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
  void reload_tasks(bool redefined);

  std::optional<uint64> version_;
  std::optional<uint64> prepared_version_;
  std::vector<stream::StreamLog> logs_;  // by OID
  std::map<Oid, Task> tasks_;
};

}  // namespace weir::runtime
