// Within a step, gives each query only the events that its gate admits. With few gates that is not
// worth while, as their filters find the same; they only skip the batches that are out of bounds.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/gate_index.h"
#include "runtime/steps/postponed_events.h"
#include "runtime/steps/task.h"
#include "stream/merged_reader.h"

namespace weir::runtime {

engine::GateIndex::Columns columns_of(stream::EventBatch& events);

// Those that it has, among the `heeded`. For kLateEvent, the reader must have wanted the time.
plan::Occasions occasions_in(const stream::Delivery& delivery, plan::Occasions heeded);

class Router {
 public:
  // It calls `deliver` for a task's turn, and `pause` before work that is no one task's.
  using Deliver = std::function<void(Task&, std::span<const stream::Delivery>)>;
  Router(std::span<Task* const> tasks, Deliver deliver, std::function<void()> pause);

  // Some may be held back, until finish().
  void route(std::span<const stream::Delivery> deliveries);

  // Also tells the tasks the time of the events that they were spared.
  void finish();

 private:
  void deliver_or_skip(Task& task, std::span<const stream::Delivery> deliveries);
  void route_events(stream::Delivery delivery);
  void deliver_now(std::size_t gate, const stream::Delivery& delivery);

  Deliver deliver_;
  std::function<void()> pause_;
  PostponedEvents::Deliver deliver_one_ = [this](std::size_t gate, const stream::Delivery& one) {
    deliver_(*gated_[gate], {&one, 1});
  };
  PostponedEvents postponed_;
  std::vector<Task*> ungated_;
  std::vector<Task*> gated_;
  std::optional<engine::GateIndex> index_;
  plan::Occasions heeded_ = 0;
  std::optional<engine::Time> time_;  // if any of the gated uses it
};

}  // namespace weir::runtime
