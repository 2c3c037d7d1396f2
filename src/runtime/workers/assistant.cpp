// An assistant: a process that does errands for a worker's step (split.h). It writes nothing, and
// nothing depends on it. If anything out of the ordinary happens in a batch, it gives no answer, so
// that the same happens again in the worker, and has its usual effect there.

#include <algorithm>
#include <map>

#include "pg/transaction.h"
#include "runtime/program.h"
#include "runtime/workers/crew.h"
#include "runtime/workers/desk.h"
#include "runtime/workers/errand_runner.h"
#include "runtime/workers/watchdog.h"

extern "C" {
#include "access/parallel.h"
#include "access/xact.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/guc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

constexpr int64 kIdleTime = USECS_PER_SEC;  // before it leaves
constexpr int kWatchPeriod = 250;           // milliseconds
constexpr std::size_t kMostQueriesKept = 256;

// Shared with the timer's handler, and with the hook on messages.
std::atomic<const std::atomic<uint64>*> workers_step;
std::atomic<uint64> own_step;
std::atomic<int> periods_overdue;
std::atomic<bool> is_giving_up;
uint64 messages = 0;
emit_log_hook_type next_log_hook = nullptr;

// It may finish what it has in hand when its step ends, such as loading a table. But it has locks,
// and nobody watches over a function that does not come back.
void on_timer() {
  if (proc_exit_inprogress) return;
  periods_overdue = own_step == *workers_step ? 0 : periods_overdue + 1;
  if (int64{periods_overdue} * kWatchPeriod * 1000 < kLongTurn) return;
  is_giving_up = true;
  ProcDiePending = 1;
  InterruptPending = 1;
}

// A worker has no client, so a message that is not for the log has no effect.
void on_message(ErrorData* message) {
  if (is_giving_up || (own_step != 0 && message->elevel < FATAL)) {
    ++messages;
    message->output_to_server = message->elevel >= PANIC;
  } else if (next_log_hook != nullptr) {
    next_log_hook(message);
  }
}

// Changes with each message, and with each wait for a lock, whose timeout a function might catch.
std::pair<uint64, TimestampTz> incidents() {
  return {messages, get_timeout_start_time(DEADLOCK_TIMEOUT)};
}

class Assistant {
 public:
  explicit Assistant(Desk& desk) : desk_(desk) {}

  void serve() {
    const TimeoutId timer = pg::call([] { return RegisterTimeout(USER_TIMEOUT, on_timer); });
    for (TimestampTz until = GetCurrentTimestamp() + kIdleTime; !is_dismissed();) {
      handle_signals();
      if (!has_job()) {
        if (GetCurrentTimestamp() >= until) return;
        pg::call([&] { sleep_until(until); });
        continue;
      }
      own_step = taken_->job.step;
      periods_overdue = 0;
      pg::call([&] {
        pgstat_report_activity(STATE_RUNNING, "computing for a continuous query");
        enable_timeout_every(
            timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), kWatchPeriod), kWatchPeriod);
      });
      assist();
      pg::call([&] { disable_timeout(timer, false); });
      own_step = 0;
      until = GetCurrentTimestamp() + kIdleTime;
    }
  }

 private:
  struct Compiled {
    explicit Compiled(Oid view) : program(view) {}

    Program program;
    std::map<Oid, ErrandRunner> runners;  // by stream
  };

  bool has_job() {
    if (!taken_) taken_ = desk_.take();
    return taken_.has_value();
  }

  void finish(const Reply& reply) {
    desk_.finish(std::exchange(taken_, std::nullopt)->tray, reply);
  }

  // Compiling locks the tables that the query writes, and so has a transaction of its own.
  void assist() {
    if (queries_.size() > kMostQueriesKept) queries_.clear();
    const auto compile_all = [&] {
      for (const Job::Query& query : taken_->job.queries) compile(query);
    };
    const auto do_jobs = [&] {
      join_step(taken_->job);
      std::map<Oid, stream::EventBatch> batches;
      while (await_job())
        answer(batches.try_emplace(taken_->job.stream, taken_->job.stream).first->second);
      pg::call(PopActiveSnapshot);
    };
    if (pg::try_transaction(compile_all) || pg::try_transaction(do_jobs)) {
      queries_.clear();
      if (taken_) finish({});
    }
    stream::my_seat->current_query = InvalidOid;
  }

  void compile(const Job::Query& query) {
    if (const auto old = queries_.find(query.view);
        old != queries_.end() && old->second.program.is_out_of_date()) {
      queries_.erase(old);
    }
    Compiled& compiled = queries_.try_emplace(query.view, query.view).first->second;
    compiled.program.stay_owner([&] {
      const auto [runner, is_new] =
          compiled.runners.try_emplace(query.stream, query.stream, compiled.program.context());
      if (runner->second.errands().fingerprint != query.fingerprint)
        throw std::runtime_error("the worker has another plan");
    });
  }

  void join_step(const Job& job) {
    const bool has_snapshot = pg::call([&] {
      Snapshot snapshot = RestoreSnapshot(const_cast<char*>(job.snapshot.data()));
      PushActiveSnapshot(snapshot);
      XactReadOnly = true;
      // A function may call now(). Only a parallel worker is expected to set that.
      ParallelWorkerNumber = 0;
      SetParallelStartTimestamps(job.began_at, job.began_at);
      ParallelWorkerNumber = -1;
      return ProcArrayInstallRestoredXmin(snapshot->xmin, desk_.worker());
    });
    if (!has_snapshot) throw std::runtime_error("the step is over");
    for (const Job::Query& query : job.queries) {
      Compiled& compiled = queries_.at(query.view);
      Dependencies& dependencies = compiled.program.context().dependencies;
      const bool is_locked = pg::call([&] {
        return std::ranges::all_of(dependencies.relations(), [](Oid relation) {
          return ConditionalLockRelationOid(relation, AccessShareLock);
        });
      });
      if (!is_locked || dependencies.have_changed())
        throw std::runtime_error("a command is in the way");
      compiled.program.context().workspace.reset();
      compiled.runners.at(query.stream).begin_step();
    }
  }

  // Returns false once the step has no more.
  bool await_job() {
    while (!has_job()) {
      if (desk_.step() != own_step || is_dismissed()) return false;
      pg::call([] {
        WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
      });
    }
    return taken_->job.step == own_step;
  }

  void answer(stream::EventBatch& events) {
    const int64 start = nanoseconds_now();
    events.clear();
    for (const std::string_view stored : taken_->job.stored) events.add(stored);

    MemoryContext outer = MemoryContextSwitchTo(scratch_.get());
    engine::Parcel parcel = desk_.parcel(taken_->tray);
    Reply reply;
    std::vector<Answer> answers;
    for (const Job::Query& query : taken_->job.queries) {
      if (query.stream != events.stream()) continue;
      reply.is_useful |= run(queries_.at(query.view), events, parcel, answers);
    }
    try {
      reply.answers = parcel.put<Answer>(answers);
    } catch (const engine::Parcel::Full&) {
      reply = {};
    }
    MemoryContextSwitchTo(outer);
    scratch_.reset();
    reply.nanoseconds = nanoseconds_now() - start;
    finish(reply);
    keep_within_memory();
  }

  // Returns whether it has done all of the query's errands.
  static bool run(Compiled& compiled, stream::EventBatch& events, engine::Parcel& parcel,
                  std::vector<Answer>& answers) {
    Context& context = compiled.program.context();
    ErrandRunner& runner = compiled.runners.at(events.stream());
    stream::my_seat->current_query = context.view;
    const std::size_t earlier = answers.size();
    const auto before = incidents();
    bool is_whole = false;
    const auto error = pg::try_subtransaction([&] {
      compiled.program.stay_owner([&] { is_whole = runner.run(events, parcel, answers); });
    });
    if (!error && incidents() == before) return is_whole;
    answers.resize(earlier);
    context.workspace.reset();
    return false;
  }

  void keep_within_memory() {
    std::size_t bytes = 0;
    for (auto& [view, compiled] : queries_) {
      for (auto& [stream, runner] : compiled.runners) {
        if (bytes + runner.cached_bytes() > state_memory_bytes()) runner.release_caches();
        bytes += runner.cached_bytes();
      }
    }
  }

  Desk& desk_;
  std::optional<Desk::Taken> taken_;
  std::map<Oid, Compiled> queries_;
  pg::OwnedContext scratch_{"pg_weir batch"};
};

}  // namespace

extern "C" PGDLLEXPORT void weir_assistant_main(Datum argument) {
  const std::optional<uint32> handle = report_for_work(argument);
  if (!handle) return;
  SetConfigOption("lock_timeout", "1ms", PGC_SUSET, PGC_S_OVERRIDE);
  next_log_hook = std::exchange(emit_log_hook, on_message);
  pg::entry([&] {
    // It stays until the process exits, for the timer's sake.
    static Desk* const kDesk = Desk::attach(*handle).release();
    if (kDesk == nullptr) return;
    workers_step = &kDesk->step();
    Assistant(*kDesk).serve();
  });
}

}  // namespace weir::runtime
