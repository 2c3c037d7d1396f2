#include "runtime/router.h"

namespace weir::runtime {
namespace {

constexpr std::size_t kFewestGates = 4;
constexpr int64 kFarthestTime = int64{4000} * 365 * USECS_PER_DAY;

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

Router::Router(std::span<Task* const> tasks) {
  std::vector<const engine::Gate*> gates;
  for (Task* task : tasks) {
    (task->gate->admits_all() ? ungated_ : gated_).push_back(task);
    if (task->gate->admits_all()) continue;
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

void Router::route(std::span<const stream::Delivery> deliveries, const Deliver& deliver,
                   const std::function<void()>& pause) {
  for (Task* task : ungated_) deliver(*task, deliveries);
  if (!index_) return;
  for (stream::Delivery delivery : deliveries) {
    if (delivery.kind != stream::Delivery::Kind::kEvents) {
      for (Task* task : gated_) deliver(*task, {&delivery, 1});
      continue;
    }
    pause();
    if (time_) time_ = delivery.events->time_after(delivery.first + delivery.count);
    const plan::Occasions occasions = occasions_in(delivery, heeded_);
    const auto gets_all = [&](const Task* task) { return (task->occasions & occasions) != 0; };
    const auto matches =
        index_->match(columns_of(*delivery.events), delivery.first, delivery.count);
    for (std::size_t i = 0; occasions != 0 && i < gated_.size(); ++i) {
      if (gets_all(gated_[i])) deliver(*gated_[i], {&delivery, 1});
    }
    for (const engine::GateIndex::Match& match : matches) {
      delivery.rows = match.rows;
      if (!gets_all(gated_[match.gate])) deliver(*gated_[match.gate], {&delivery, 1});
    }
  }
}

void Router::finish() const {
  if (!index_ || !time_) return;
  for (Task* task : gated_) {
    if (task->program->uses_time()) task->program->advance(task->positions[0].stream, *time_);
  }
}

}  // namespace weir::runtime
