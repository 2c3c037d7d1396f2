#include "runtime/steps/router.h"

#include <algorithm>
#include <utility>

namespace weir::runtime {
namespace {

constexpr std::size_t kFewestGates = 4;
constexpr std::size_t kFewRows = 128;  // are postponed, if the batch has more
constexpr int64 kFarthestTime = int64{4000} * 365 * USECS_PER_DAY;

// A shedder goes by all the events that have yet to be read.
bool gets_all_events(const Task& task) { return task.gate->admits_all() || task.shedder; }

// Whether the batch's bounds show that none of its events concerns the task.
bool can_skip(const Task& task, const stream::Delivery& delivery) {
  const auto excludes = [&](const engine::Gate::Term& term) {
    if (term.column.kind != engine::GateColumn::Kind::kInteger) return false;
    const engine::Bounds bounds =
        delivery.events->bounds(static_cast<AttrNumber>(term.column.number));
    return std::ranges::none_of(
        term.ranges, [&](engine::KeyRange range) { return bounds.overlap(range.low, range.high); });
  };
  return delivery.kind == stream::Delivery::Kind::kEvents &&
         std::ranges::any_of(task.gate->terms(), excludes) &&
         occasions_in(delivery, task.occasions) == 0;
}

}  // namespace

engine::GateIndex::Columns columns_of(stream::EventBatch& events) {
  return [&events](int number) -> const engine::Column& {
    return events.column(static_cast<AttrNumber>(number));
  };
}

plan::Occasions occasions_in(const stream::Delivery& delivery, plan::Occasions heeded) {
  if (delivery.kind != stream::Delivery::Kind::kEvents) return heeded & plan::kPunctuation;
  if ((heeded & (plan::kOddTime | plan::kLateEvent)) == 0) return 0;
  const engine::Word* times = delivery.events->times().values;
  const engine::Word* watermarks =
      (heeded & plan::kLateEvent) != 0 ? delivery.events->watermarks().values : times;
  plan::Occasions found = 0;
  for (engine::Row row = delivery.first; row < delivery.first + delivery.count; ++row) {
    const auto time = static_cast<int64>(times[row]);
    if (time < -kFarthestTime || time > kFarthestTime) found |= plan::kOddTime;
    if (time < static_cast<int64>(watermarks[row])) found |= plan::kLateEvent;
  }
  return found & heeded;
}

Router::Router(std::span<Task* const> tasks, Deliver deliver, std::function<void()> pause)
    : deliver_(std::move(deliver)), pause_(std::move(pause)), postponed_(tasks.size()) {
  std::vector<const engine::Gate*> gates;
  for (Task* task : tasks) {
    (gets_all_events(*task) ? ungated_ : gated_).push_back(task);
    if (gets_all_events(*task)) continue;
    gates.push_back(&*task->gate);
    heeded_ |= task->occasions;
    if (task->program->uses_time()) time_.emplace();
  }
  if (gates.size() >= kFewestGates) {
    index_.emplace(gates);
  } else {
    ungated_.assign(tasks.begin(), tasks.end());
  }
}

void Router::deliver_now(std::size_t gate, const stream::Delivery& delivery) {
  postponed_.release(gate, deliver_one_);
  deliver_one_(gate, delivery);
}

void Router::deliver_or_skip(Task& task, std::span<const stream::Delivery> deliveries) {
  if (gets_all_events(task) || deliveries.size() != 1) return deliver_(task, deliveries);
  pause_();
  const stream::Delivery& only = deliveries.front();
  if (!can_skip(task, only)) return deliver_(task, deliveries);
  if (!task.program->uses_time()) return;
  const stream::Delivery time{.kind = stream::Delivery::Kind::kTime,
                              .stream = only.stream,
                              .time = only.events->time_after(only.first + only.count)};
  deliver_(task, {&time, 1});
}

void Router::route(std::span<const stream::Delivery> deliveries) {
  for (Task* task : ungated_) deliver_or_skip(*task, deliveries);
  if (!index_) return;
  for (const stream::Delivery& delivery : deliveries) {
    if (delivery.kind == stream::Delivery::Kind::kEvents) {
      route_events(delivery);
    } else {
      for (std::size_t gate = 0; gate < gated_.size(); ++gate) deliver_now(gate, delivery);
    }
  }
}

void Router::route_events(stream::Delivery delivery) {
  pause_();
  stream::EventBatch& events = *delivery.events;
  if (time_) time_ = events.time_after(delivery.first + delivery.count);
  const plan::Occasions occasions = occasions_in(delivery, heeded_);
  const auto gets_all = [&](std::size_t gate) {
    return (gated_[gate]->occasions & occasions) != 0;
  };
  const auto matches = index_->match(columns_of(events), delivery.first, delivery.count);
  const bool may_postpone = delivery.count > kFewRows && matches.size() >= kFewestGates;
  if (may_postpone) postponed_.begin(events);

  for (std::size_t gate = 0; occasions != 0 && gate < gated_.size(); ++gate) {
    if (gets_all(gate)) deliver_now(gate, delivery);
  }
  for (const engine::GateIndex::Match& match : matches) {
    if (gets_all(match.gate)) continue;
    delivery.rows = match.rows;
    // To pause at an event, a step asks its reader where that is.
    if (may_postpone && match.rows.size() <= kFewRows && !gated_[match.gate]->pause_on_error) {
      postponed_.add(match.gate, delivery.first, match.rows);
    } else {
      deliver_now(match.gate, delivery);
    }
  }
  if (postponed_.is_full()) postponed_.release_all(deliver_one_);
}

void Router::finish() {
  postponed_.release_all(deliver_one_);
  if (!index_ || !time_) return;
  for (Task* task : gated_) {
    if (task->program->uses_time()) task->program->advance(task->positions[0].stream, *time_);
  }
}

}  // namespace weir::runtime
