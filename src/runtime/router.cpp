#include "runtime/router.h"

namespace weir::runtime {
namespace {

constexpr std::size_t kFewestGates = 4;

}  // namespace

engine::GateIndex::Columns columns_of(stream::EventBatch& events) {
  return [&events](int number) -> const engine::Column& {
    return events.column(static_cast<AttrNumber>(number));
  };
}

Router::Router(std::span<Task* const> tasks) {
  std::vector<const engine::Gate*> gates;
  for (Task* task : tasks) {
    (task->gate->admits_all() ? ungated_ : gated_).push_back(task);
    if (!task->gate->admits_all()) gates.push_back(&*task->gate);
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
    for (const auto& match :
         index_->match(columns_of(*delivery.events), delivery.first, delivery.count)) {
      delivery.rows = match.rows;
      deliver(*gated_[match.gate], {&delivery, 1});
    }
  }
}

}  // namespace weir::runtime
