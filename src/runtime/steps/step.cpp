#include "runtime/steps/step.h"

#include <algorithm>

#include "catalog/schema.h"
#include "runtime/dead_letters.h"
#include "runtime/faults.h"
#include "runtime/playback.h"
#include "runtime/steps/common_work.h"
#include "runtime/steps/dormancy.h"
#include "runtime/steps/outputs.h"
#include "runtime/steps/router.h"
#include "runtime/workers/abandoned_steps.h"
#include "runtime/workers/split.h"
#include "runtime/workers/watchdog.h"
#include "stream/fail_points.h"

extern "C" {
#include "commands/async.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

using stream::FailPoint;

class Step {
 public:
  Step(Roster& roster, const Task& first, stream::Place limit, TimestampTz wall, Slice slice)
      : roster_(roster), limit_(limit), wall_(wall), slice_(slice) {
    for (std::size_t i = 0; const catalog::Position& position : first.positions) {
      stretches_.push_back({*roster.log_of(position.stream), position.next});
      stretches_.back().log.head = first.due.empty() ? catalog::Head{} : first.due[i++];
      ends_.push_back(position.next);
    }
  }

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
    for (Task* task : tasks_) obey_commands(*blame(task));
    if (limit_ != stream::Place{}) read();
    for (Task* task : tasks_) finish(*blame(task));
    blame(nullptr);
    outputs_.store();
    stream::pass(FailPoint::kStepStored);
  }

  [[nodiscard]] bool has_written() const { return !outputs_.empty(); }

  void committed() {
    outputs_.committed();
    int64 events = 0;
    for (std::size_t i = 0; i < ends_.size(); ++i)
      events += ends_[i].events - stretches_[i].begin.events;
    for (Task* task : tasks_) {
      task->note_costs(events, outputs_.written_by(*task));
      task->is_marked = task->has_come_back = false;
      task->positions = next_positions(*task);
      if (reached_) task->reached = std::min(*reached_, limit_);
      task->paused = stops_here(*task);
      task->has_error = task->paused;
      task->has_retries = false;
      task->failures = 0;
      task->careful_steps = std::max(0, task->careful_steps - 1);
      if (task->paused) task->stop.reset();
      forget_abandoned_step(task->view);
      task->sweeper.sweep();
    }
    for (Task* task : sleepers_) roster_.put_to_sleep(*task);
  }

  void rolled_back(const pg::Error& error) {
    Task* culprit = culprit_;
    const int64 lost = turn_time();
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
    culprit->after_error(error, prepared_ && is_fault_of_data(error), lost);
  }

 private:
  // Errors from here on are this task's; or if it is null, everybody's.
  Task* blame(Task* task) {
    const TimestampTz now = GetCurrentTimestamp();
    if (culprit_ != nullptr) {
      outputs_.credit(*culprit_);
      culprit_->turns_time += now - turn_began_at_;
      culprit_->saved_time += (CommonWork::nanoseconds_saved - saved_before_turn_) / 1000;
    }
    turn_began_at_ = now;
    saved_before_turn_ = CommonWork::nanoseconds_saved;
    begin_turn(task == nullptr ? InvalidOid : task->view);
    return culprit_ = task;
  }

  bool prepare(Task& task) {
    const auto begins_at = [](const catalog::Position& position, const stream::Stretch& stretch) {
      return position.stream == stretch.log.stream && position.next == stretch.begin;
    };
    if (!task.claim() || !std::ranges::equal(task.positions, stretches_, begins_at) ||
        !task.lock_and_compile()) {
      return false;
    }
    task.find_gate();
    task.sweeper.begin_step(task.locks);
    task.program->begin_step(task.positions, task.careful_steps > 0, task.pause_on_error);
    if (task.shedder) task.shedder->begin_step(*task.program, task.positions, task.due);
    stream::pass(FailPoint::kStepLocked);
    return true;
  }

  // Short of any head, what it has yet to read comes first.
  void tell_time(Program& program) const {
    const auto is_at_head = [&](catalog::Offset end, Oid stream) {
      return end.reaches(roster_.log_of(stream)->head.end());
    };
    if (!program.uses_time() || !std::ranges::equal(ends_, program.streams(), is_at_head)) return;
    for (const Oid stream : program.streams())
      program.advance(stream, roster_.log_of(stream)->time_at(wall_));
  }

  // What CREATE, TRUNCATE and weir.retry() have left to do.
  void obey_commands(Task& task) {
    task.turns_time = task.saved_time = 0;
    if (!task.seeded) {
      task.program->seed();
      newly_seeded_.push_back(&task);
      task.seeded = true;
    }
    if (task.has_retries) retry(task);
  }

  void retry(Task& task) {
    Program& program = *task.program;
    tell_time(program);
    bool any_group = false;
    int64 last_id = 0;
    std::optional<stream::EventBatch> events;
    while (pg::call_in(scratch_.get(),
                       [&] { return take_retries(task.view, events, last_id, any_group); })) {
      const Oid stream = events->stream();
      const engine::Time time = program.time(stream);
      const bool on_arrival_time =
          roster_.log_of(stream)->head.clock.rules.slot == 0 && program.uses_time();
      // They arrive now, and move nothing.
      events->set_timing(0, on_arrival_time ? time.clock : wall_,
                         {.time = time, .ceiling = engine::kDawn});
      events->set_time_after(time);
      const stream::Delivery all{stream::Delivery::Kind::kEvents, stream, &*events, 0,
                                 events->rows()};
      process(task, {&all, 1}, nullptr, nullptr);
      events.reset();
      scratch_.reset();
    }
    if (any_group) program.retry_groups();
  }

  void read() {
    stream::Wants wants;
    std::vector<Program*> programs;
    for (const Task* task : tasks_) {
      add_wants(wants, *task->program);
      // An assistant would compute the events that are shed as well.
      if (!task->shedder || !task->shedder->is_shedding()) programs.push_back(task->program.get());
      if (task->stop) limit_ = std::min(limit_, task->stop->place);
    }
    blame(nullptr);
    Snapshot snapshot = pg::call([] { return RegisterSnapshot(GetActiveSnapshot()); });
    stream::MergedReader reader(stretches_, snapshot, wants);
    reader.stop_before(limit_);
    slice_.begin();
    reader.limit_runs(slice_.run_events());
    const auto deliver = [&](Task& task, std::span<const stream::Delivery> deliveries) {
      process(*blame(&task), deliveries, task.pause_on_error ? &reader : nullptr,
              task.shedder.get());
    };
    Router router(tasks_, deliver, [&] { blame(nullptr); });
    Split split(std::move(programs), reader, snapshot);
    for (auto next = split.next(); !next.empty(); next = split.next()) {
      std::optional<CommonScope> scope;
      if (tasks_.size() > 1) scope.emplace();
      router.route(next);
      blame(nullptr);
      scratch_.reset();
      int64 events = 0;
      for (const stream::Delivery& delivery : next) events += delivery.count;
      const Slice::Verdict verdict = slice_.after_run(events);
      if (verdict == Slice::Verdict::kEnd) split.stop_soon();
      if (verdict == Slice::Verdict::kGiveWay) reader.stop_soon();
      reader.limit_runs(slice_.run_events());
    }
    router.finish();
    blame(nullptr);
    for (std::size_t i = 0; i < ends_.size(); ++i) ends_[i] = reader.offset(i);
    reached_ = reader.next_place();
    pg::call([&] { UnregisterSnapshot(snapshot); });
  }

  // With a reader, an event that fails stops the task. Without, it is a dead letter.
  void process(Task& task, std::span<const stream::Delivery> deliveries,
               const stream::MergedReader* reader, Shedder* shedder) {
    const std::size_t before = task.program->cached_bytes();
    MemoryContext outer = MemoryContextSwitchTo(scratch_.get());
    const OnEventFault on_fault = [&](stream::EventBatch& events, engine::Row row,
                                      const pg::Error& error) {
      if (reader == nullptr) return record_event(task.program->context(), events, row, error);
      // A transaction reaches a view all at once, so the step is done again without this one.
      task.stop = Task::Stop{reader->place_of(events, row), error};
      stopping_ = true;
      throw error;
    };
    if (shedder != nullptr) {
      shedder->play(*task.program, deliveries, on_fault);
    } else {
      play(*task.program, deliveries, on_fault);
    }
    MemoryContextSwitchTo(outer);
    stream::pass(FailPoint::kStepFed);
    const std::size_t after = task.program->cached_bytes();
    if (cached_bytes_) *cached_bytes_ += after - before;
    if (after > before && (!cached_bytes_ || *cached_bytes_ > state_memory_bytes()))
      keep_within_memory();
  }

  // Of the tasks outside this step, all is written, and so their programs can simply go.
  void keep_within_memory() {
    const auto bytes_of = [](const Task& task) {
      return task.program ? task.program->cached_bytes() : 0;
    };
    for (;;) {
      std::size_t total = roster_.dormant_bytes();
      Task* largest = nullptr;
      for (auto& [view, task] : roster_.tasks()) {
        total += bytes_of(task);
        if (largest == nullptr || bytes_of(task) > bytes_of(*largest)) largest = &task;
      }
      cached_bytes_ = total;
      if (total <= state_memory_bytes()) return;
      // Many at once, as they are small and counting is not free.
      const std::size_t keep = roster_.dormant_bytes() / 4 * 3;
      if (roster_.drop_dormant_program()) {
        while (roster_.dormant_bytes() > keep) roster_.drop_dormant_program();
      } else if (std::ranges::count(tasks_, largest) > 0) {
        blame(largest)->program->release_largest_cache();
      } else {
        largest->program.reset();
      }
    }
  }

  [[nodiscard]] bool stops_here(const Task& task) const {
    return task.stop && reached_ && *reached_ >= task.stop->place;
  }

  [[nodiscard]] std::vector<catalog::Position> next_positions(const Task& task) const {
    std::vector<catalog::Position> positions = task.positions;
    for (std::size_t i = 0; catalog::Position & position : positions) {
      position.events_in += ends_[i].events - position.next.events;
      if (task.shedder) position.events_shed += task.shedder->shed_in_step(position.stream);
      position.next = ends_[i++];
      position.time = task.program->time(position.stream);
      position.alarm = task.program->alarm(position.stream);
    }
    if (positions == task.positions) return positions;
    for (catalog::Position& position : positions) position.stepped_at = began_at_;
    return positions;
  }

  void finish(Task& task) {
    tell_time(*task.program);
    const TimestampTz start = GetCurrentTimestamp();
    const bool changed = task.program->end_step();
    task.flush_time = GetCurrentTimestamp() - start;
    if (task.shedder) task.shedder->end_step(task.flush_time);
    stream::pass(FailPoint::kStepFlushed);
    task.sweeper.end_step();
    const bool seeded_now = std::ranges::count(newly_seeded_, &task) > 0;
    const std::vector<catalog::Position> next = next_positions(task);
    const bool sleeps = may_sleep(roster_, task, next);
    if (sleeps) sleepers_.push_back(&task);
    pg::call([&] {
      if (next != task.positions || sleeps != task.is_marked)
        catalog::write_positions(next, sleeps);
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
  std::vector<stream::Stretch> stretches_;
  stream::Place limit_;
  TimestampTz wall_;
  Slice slice_;
  TimestampTz began_at_ = GetCurrentTimestamp();
  TimestampTz turn_began_at_ = began_at_;
  int64 saved_before_turn_ = 0;
  std::optional<std::size_t> cached_bytes_;  // of all tasks, once it has been counted
  pg::OwnedContext scratch_{"pg_weir batch"};

  std::vector<catalog::Offset> ends_;     // by stretch: how far it has read
  std::optional<stream::Place> reached_;  // the first transaction that it has left
  Outputs outputs_;

  std::vector<Task*> tasks_;
  std::vector<Task*> newly_seeded_;
  std::vector<Task*> sleepers_;
  Task* culprit_ = nullptr;
  bool prepared_ = false;
  bool stopping_ = false;
};

}  // namespace

bool run_step(Roster& roster, std::span<Task* const> tasks, stream::Place limit, TimestampTz wall,
              const Rivalry& rivalry) {
  Step step(roster, *tasks.front(), limit, wall, Slice(tasks, rivalry));
  if (const auto error = try_watched_transaction([&] { step.run(tasks); })) {
    step.rolled_back(*error);
    return false;
  }
  step.committed();
  stream::pass(FailPoint::kStepCommitted);
  return step.has_written();
}

}  // namespace weir::runtime
