// The streams and queries of a database, as a worker knows them between transactions.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "runtime/steps/dormitory.h"
#include "runtime/steps/links.h"
#include "runtime/steps/task.h"
#include "stream/sequencer.h"

namespace weir::runtime {

class Roster {
 public:
  // Whether a newer snapshot could show other definitions. Needs no transaction.
  [[nodiscard]] bool may_be_stale() const;

  // Reads again what has changed, and keeps what it knew of the rest. If the extension is missing,
  // or its database is being restored, there is nothing. Returns whether any stream that it knew is
  // left. If none is, the database may have been restored since the caller took its snapshot.
  [[nodiscard]] bool reload();

  void reload_task(Oid view);  // adds or removes it as need be

  // Of the definitions, as of the last reload().
  [[nodiscard]] uint64 version() const { return version_.value_or(0); }

  // In place of reload(), for a worker that borrows tasks (loans.h). Reads them if they are new or
  // may have changed, and the heads of their streams.
  void reload_borrowed();

  // Makes the next reload() start from the tables alone, as after a tick that failed.
  void forget_logs();

  std::vector<stream::StreamLog>& logs() { return logs_; }
  [[nodiscard]] const stream::StreamLog* log_of(Oid stream) const;

  // The first place beyond the logs' heads.
  stream::Place next_place;

  // Those that are awake. A task stays at its address until it is removed.
  std::map<Oid, Task>& tasks() { return tasks_; }
  [[nodiscard]] bool has_absent_tasks() const { return !away_.empty(); }
  [[nodiscard]] bool has_dormant_tasks() const { return away_.size() > lent_.size(); }
  [[nodiscard]] const std::set<Oid>& lent() const { return lent_; }
  Task* find(Oid view);  // any, or null
  Task& add(Oid view);
  void remove(Oid view);

  Links& links() { return links_; }

  Dormitory* dormitory_of(Oid stream);  // null in a borrower
  void put_to_sleep(Task& task);
  void lend(Task& task);
  Task& wake(Oid view);  // or takes back

  // Dormant tasks keep their programs for as long as there is room. The second drops the one that
  // was put to sleep first, and returns false if there is none.
  [[nodiscard]] std::size_t dormant_bytes() const { return dormant_bytes_; }
  bool drop_dormant_program();

 private:
  std::optional<std::vector<Oid>> take_changes(uint64& version);
  bool reload_logs(const List* streams);  // returns as reload() does
  void reload_all_tasks();
  void reread(Task& task);
  void open_dormitories();
  void send_away(Task& task, Task::Whereabouts where);

  std::optional<uint64> version_;
  std::optional<uint64> prepared_version_;
  uint64 changes_seen_ = 0;
  std::vector<stream::StreamLog> logs_;  // by OID
  std::map<Oid, Task> tasks_;
  std::map<Oid, Task> away_;
  std::set<Oid> lent_;
  Links links_;
  std::map<Oid, Dormitory> dormitories_;
  std::deque<Oid> with_programs_;  // each at most once; some have since been woken or removed
  std::size_t dormant_bytes_ = 0;
};

}  // namespace weir::runtime
