// Independent queries on different workers. A first worker with more than it can do lends some of
// its tasks to a hand (crew.h), which steps them by itself up to the heads that the first stores
// (borrower.cpp). A task is one worker's at a time, and its program does not go with it.
//
// The borrower gives a task back at the first sign of trouble, so all that concerns failures, locks
// and chains is the first worker's alone. It leaves when any definition changes, or it has little
// to do. It does not say why, so a task that comes back has a step at home before it is lent again.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "runtime/workers/crew.h"
#include "runtime/workers/roster.h"

namespace weir::runtime {

extern bool lend_always;  // weir.lend_always

class Lender {
 public:
  explicit Lender(Roster& roster) : roster_(roster) {}

  [[nodiscard]] bool has_loans() const { return !borrowers_.empty(); }

  // After a tick that has placed all that was committed by `wall`.
  void announce(TimestampTz wall) const;

  // Outside a transaction. Wakes the tasks that have come back, and recalls those that are no
  // longer independent. Adds the streams that borrowers may have read.
  void collect(std::set<Oid>& streams);

  // Outside a transaction. Takes out of the tasks that are about to step those that it has lent.
  // `has_traffic` says that events have arrived of late.
  void share_out(std::vector<Task*>& tasks, bool has_traffic);

 private:
  struct Borrower {
    std::unique_ptr<Hand> hand;
    std::vector<Oid> loans;  // as in its seat
    uint64 checked_as_of = 0;
  };

  void take_back(Oid view);
  Borrower* find_borrower();
  bool lend(Task& task, Borrower& borrower);

  Roster& roster_;
  std::vector<Borrower> borrowers_;
};

}  // namespace weir::runtime
