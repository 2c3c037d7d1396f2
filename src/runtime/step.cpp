#include "runtime/step.h"

#include <algorithm>

#include "catalog/schema.h"
#include "runtime/dead_letters.h"
#include "runtime/faults.h"
#include "stream/log_reader.h"
#include "stream/signals.h"

extern "C" {
#include "commands/async.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

// In microseconds. A step that is behind reads on for this long, so that a hot group is written
// once for many events, and then ends at the next transaction.
constexpr int64 kStepTime = 250'000;

class Step {
 public:
  Step(Roster& roster, const Task& first, TimestampTz wall)
      : roster_(roster),
        log_(*roster.log_of(first.position.stream)),
        begin_(first.position.next_event),
        wall_(wall) {}

  void run(std::span<Task* const> candidates) {
    for (Task* task : candidates) {
      blame(task);
      if (prepare(*task)) tasks_.push_back(task);
    }
    if (tasks_.empty()) return;
    prepared_ = true;
    blame(nullptr);
    // Only now: a table that was truncated or rewritten meanwhile is empty under an older snapshot.
    pg::call(pg::renew_snapshot);
    stream::EventBatch events(log_.stream);
    for (Task* task : tasks_) obey_commands(*blame(task), events);
    end_ = read(events);
    for (Task* task : tasks_) finish(*blame(task));
    blame(nullptr);
  }

  void committed() {
    for (Task* task : tasks_) {
      task->position = next_position(*task);
      task->paused = stops_here(*task);
      task->has_error = task->paused;
      task->has_retries = false;
      task->failures = 0;
      task->careful_steps = std::max(0, task->careful_steps - 1);
      if (task->paused) task->stop.reset();
      task->sweeper.sweep();
    }
  }

  void rolled_back(const pg::Error& error) {
    Task* culprit = culprit_;
    const std::optional<pg::Error> held_error =
        culprit != nullptr && prepared_ ? culprit->program->context().held_error : std::nullopt;
    blame(nullptr);
    for (Task* task : tasks_) {
      // Before that, none of them had changed anything.
      if (prepared_) task->program.reset();
    }
    for (Task* task : newly_seeded_) task->seeded = false;
    if (culprit == nullptr) {
      for (Task* task : tasks_) task->after_error(error, false);
      return;
    }
    culprit->program.reset();
    if (stopping_) return;
    if (held_error) return culprit->pause(*held_error);
    culprit->after_error(error, prepared_ && is_fault_of_data(error));
  }

 private:
  // Errors from here on are this task's; or if it is null, everybody's.
  Task* blame(Task* task) {
    database_.current_query = task == nullptr ? InvalidOid : task->view;
    return culprit_ = task;
  }

  bool prepare(Task& task) {
    const auto lock_all = [&] {
      return std::ranges::all_of(task.locks,
                                 [&](pg::RelationLock lock) { return task.try_lock(lock); });
    };
    if (!task.claim() || task.position.next_event != begin_ || !lock_all()) return false;
    if (!task.program || task.program->is_out_of_date()) {
      task.program.reset();
      task.program = std::make_unique<Program>(task.view);
    }

    if (auto locks = task.program->locks(); locks != task.locks) {
      task.locks = std::move(locks);
      if (!lock_all()) return false;
    }
    task.sweeper.begin_step(task.locks);
    task.program->begin_step({&task.position, 1}, task.careful_steps > 0, task.pause_on_error);
    return true;
  }

  // Short of the head, events that it has yet to read come first.
  void tell_time(Task& task, int64 position) const {
    if (position == log_.head.events && task.program->uses_time()) {
      task.program->advance(log_.stream, log_.time_at(wall_));
    }
  }

  // What CREATE, TRUNCATE and weir.retry() have left to do.
  void obey_commands(Task& task, stream::EventBatch& events) {
    if (!task.seeded) {
      task.program->seed();
      newly_seeded_.push_back(&task);
      task.seeded = true;
    }
    if (!task.has_retries) return;
    tell_time(task, begin_);
    const engine::Time time = task.program->time(log_.stream);
    const bool on_arrival_time = log_.head.clock.rules.slot == 0 && task.program->uses_time();
    bool any_group = false;
    int64 last_id = 0;
    while (pg::call_in(scratch_.get(),
                       [&] { return take_retries(task.view, events, last_id, any_group); })) {
      // They arrive now, and move nothing.
      events.set_timing(0, on_arrival_time ? time.clock : wall_,
                        {.time = time, .ceiling = engine::kDawn});
      events.set_time_after(time);
      process(task, events, false);
      scratch_.reset();
    }
    if (any_group) task.program->retry_groups();
  }

  // Returns the position that it has read up to.
  int64 read(stream::EventBatch& events) {
    int64 end = log_.head.events;
    for (const Task* task : tasks_) {
      end = std::min(end, task->stop ? task->stop->position : std::max(task->due_until, begin_));
    }
    if (end <= begin_) return begin_;
    Snapshot snapshot = pg::call([] { return RegisterSnapshot(GetActiveSnapshot()); });
    stream::LogReader reader(log_.segments, begin_, end, snapshot);
    if (std::ranges::any_of(tasks_, [](const Task* task) { return task->program->uses_time(); })) {
      reader.follow_clock(log_.head.clock.rules.slot);
    }
    const TimestampTz deadline = GetCurrentTimestamp() + kStepTime;
    for (blame(nullptr); reader.next(events); blame(nullptr)) {
      for (Task* task : tasks_) process(*blame(task), events, task->pause_on_error);
      scratch_.reset();
      if (reader.between_transactions() && GetCurrentTimestamp() > deadline) break;
    }
    pg::call([&] { UnregisterSnapshot(snapshot); });
    return reader.position();
  }

  void process(Task& task, stream::EventBatch& events, bool pause_on_error) {
    pg::check_for_interrupts();
    const std::size_t before = task.program->cached_bytes();
    MemoryContext outer = MemoryContextSwitchTo(scratch_.get());
    task.program->process(events, 0, events.rows(), [&](engine::Row row, const pg::Error& error) {
      if (!pause_on_error) {
        return record_event(task.program->context(), events, row, error);
      }
      // A transaction reaches a view all at once, so the step is done again
      // without this one.
      task.stop = Task::Stop{events.transaction_of(row), error};
      stopping_ = true;
      throw error;
    });
    MemoryContextSwitchTo(outer);
    if (task.program->cached_bytes() > before) keep_within_memory();
  }

  // Of the tasks outside this step, all is written, and so their programs can simply go.
  void keep_within_memory() {
    const auto bytes_of = [](const Task& task) {
      return task.program ? task.program->cached_bytes() : 0;
    };
    for (;;) {
      std::size_t total = 0;
      Task* largest = nullptr;
      for (auto& [view, task] : roster_.tasks()) {
        total += bytes_of(task);
        if (largest == nullptr || bytes_of(task) > bytes_of(*largest)) largest = &task;
      }
      if (total <= state_memory_bytes()) return;
      if (std::ranges::count(tasks_, largest) > 0) {
        blame(largest)->program->release_largest_cache();
      } else {
        largest->program.reset();
      }
    }
  }

  [[nodiscard]] bool stops_here(const Task& task) const {
    return task.stop && task.stop->position <= end_;
  }

  [[nodiscard]] catalog::Position next_position(const Task& task) const {
    return {task.view,
            log_.stream,
            end_,
            task.position.events_in + (end_ - begin_),
            began_at_,
            task.program->time(log_.stream),
            task.program->alarm(log_.stream)};
  }

  void finish(Task& task) {
    tell_time(task, end_);
    const bool changed = task.program->end_step();
    task.sweeper.end_step();
    const bool seeded_now = std::ranges::count(newly_seeded_, &task) > 0;
    pg::call([&] {
      const catalog::Position next = next_position(task);
      if (end_ > begin_ || next.time != task.position.time || next.alarm != task.position.alarm) {
        catalog::write_position(next);
      }
      if (stops_here(task)) {
        task.write_status(&task.stop->error, true);
      } else if (task.has_error || seeded_now) {
        task.write_status(nullptr, false);
      }
      if (changed && !task.notify.empty()) {
        Async_Notify(task.notify.c_str(), catalog::qualified_name(task.view));
      }
    });
  }

  Roster& roster_;
  stream::Database& database_ = stream::my_database();
  const stream::StreamLog& log_;
  int64 begin_;
  TimestampTz wall_;
  int64 end_ = 0;
  TimestampTz began_at_ = GetCurrentTimestamp();
  pg::OwnedContext scratch_{"pg_weir batch"};

  std::vector<Task*> tasks_;
  std::vector<Task*> newly_seeded_;
  Task* culprit_ = nullptr;
  bool prepared_ = false;
  bool stopping_ = false;
};

}  // namespace

void run_step(Roster& roster, std::span<Task* const> tasks, TimestampTz wall) {
  Step step(roster, *tasks.front(), wall);
  if (const auto error = pg::try_transaction([&] { step.run(tasks); })) {
    step.rolled_back(*error);
  } else {
    step.committed();
  }
}

}  // namespace weir::runtime
