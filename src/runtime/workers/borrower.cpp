// A hand that steps the tasks which it has been lent; see loans.h. It places nothing and reports
// nothing: after an error that is no task's it just leaves, and the first worker has them back.

#include <algorithm>
#include <utility>

#include "pg/transaction.h"
#include "runtime/steps/stepper.h"
#include "runtime/workers/abandoned_steps.h"
#include "runtime/workers/crew.h"

extern "C" {
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// In microseconds. It leaves after a shift in which it worked for less than a tenth of the time.
constexpr int64 kShift = 5 * USECS_PER_SEC;
constexpr int64 kLeastWork = kShift / 10;
constexpr int64 kWaitForWall = 10'000;

class Borrower {
 public:
  explicit Borrower(uint64 definitions) : definitions_(definitions) {}

  void serve() {
    for (TimestampTz shift_ends = GetCurrentTimestamp() + kShift;;) {
      handle_signals();
      const TimestampTz now = GetCurrentTimestamp();
      if (now >= shift_ends) {
        if (std::exchange(worked_, 0) < kLeastWork) return;
        shift_ends = now + kShift;
      }
      if (is_dismissed()) return;
      const bool has_news = take_loans();
      if (has_news || wall_ != database_.vouched || timer_.due == 0) {
        if (!run_round()) return;
        worked_ += GetCurrentTimestamp() - now;
        continue;
      }
      seat_.is_busy = false;
      // Only the first worker can tell that nothing more was committed by an alarm's time.
      if (timer_.due && *timer_.due <= now) {
        stream::wake(database_);
        timer_.due = now + kWaitForWall;
      }
      pg::call([&] { sleep_until(std::min(timer_.due.value_or(shift_ends), shift_ends)); });
    }
  }

 private:
  bool take_loans() {
    const std::size_t before = roster_.tasks().size();
    for (const Oid view : seat_.loans) {
      if (OidIsValid(view)) roster_.add(view);
    }
    return roster_.tasks().size() > before;
  }

  // Returns false if it cannot go on.
  bool run_round() {
    pg::call([] { pgstat_report_activity(STATE_RUNNING, "running continuous queries"); });
    wall_ = database_.vouched;
    timer_ = {};
    // In this order: a query that was created before an event may have to step first.
    if (pg::try_transaction([&] { roster_.reload_borrowed(); }) ||
        !database_.definitions.unchanged_since(definitions_)) {
      return false;
    }
    give_back();
    Stepper stepper(roster_, timer_, wall_, false);
    for (std::vector<Task*> tasks; !(tasks = stepper.next_in_line()).empty();) stepper.run(tasks);
    stepper.finish();
    seat_.is_busy = timer_.due == 0;
    give_back();
    pg::call([] { pgstat_report_stat(false); });
    return true;
  }

  void give_back() {
    for (std::atomic<Oid>& loan : seat_.loans) {
      const Oid view = loan;
      const Task* task = roster_.find(view);
      if (task == nullptr ||
          (!task->is_in_trouble() && task->outputs.empty() && !task->positions.empty())) {
        continue;
      }
      roster_.remove(view);
      loan = InvalidOid;
      stream::wake(database_);
    }
  }

  uint64 definitions_;  // the version under which the tasks were lent
  stream::Database& database_ = stream::my_database();
  stream::Seat& seat_ = *stream::my_seat;
  Roster roster_;
  pg::Timer timer_;
  TimestampTz wall_ = 0;
  int64 worked_ = 0;
};

void note_leaving(int /*code*/, Datum /*argument*/) {
  const Oid query = stream::my_current_query();
  if (OidIsValid(query) && !is_dismissed()) note_abandoned_step(query);
}

}  // namespace

extern "C" PGDLLEXPORT void weir_borrower_main(Datum argument) {
  const std::optional<uint32> low_bits = report_for_work(argument);
  if (!low_bits) return;
  const uint64 definitions = stream::my_database().definitions.version();
  if (static_cast<uint32>(definitions) != *low_bits) return;
  on_shmem_exit(note_leaving, 0);
  pg::entry([&] { Borrower(definitions).serve(); });
}

}  // namespace weir::runtime
