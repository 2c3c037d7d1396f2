// Within a step, gives each query only the events that its gate admits. With few gates that is not
// worth while, as their filters find the same.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/gate_index.h"
#include "runtime/task.h"
#include "stream/merged_reader.h"

namespace weir::runtime {

engine::GateIndex::Columns columns_of(stream::EventBatch& events);

// Those that it has, among the `heeded`. For kLateEvent, the reader must have wanted the time.
plan::Occasions occasions_in(const stream::Delivery& delivery, plan::Occasions heeded);

class Router {
 public:
  explicit Router(std::span<Task* const> tasks);

  // Calls `deliver` for each task that any of these concern, perhaps several times, and `pause`
  // before work that is no one task's.
  using Deliver = std::function<void(Task&, std::span<const stream::Delivery>)>;
  void route(std::span<const stream::Delivery> deliveries, const Deliver& deliver,
             const std::function<void()>& pause);

  // At the end: tells them the time of the events that they were spared.
  void finish() const;

 private:
  std::vector<Task*> ungated_;
  std::vector<Task*> gated_;
  std::optional<engine::GateIndex> index_;
  plan::Occasions heeded_ = 0;
  std::optional<engine::Time> time_;  // if any of the gated uses it
};

}  // namespace weir::runtime
