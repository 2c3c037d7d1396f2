#include "runtime/steps/outputs.h"

#include <utility>

#include "stream/writer.h"

namespace weir::runtime {

void Outputs::credit(Task& task) {
  for (const Oid stream : stream::take_written_streams()) {
    outputs_.try_emplace(&task, task.outputs.begin(), task.outputs.end())
        .first->second.insert(stream);
    const stream::PendingEvents* pending = stream::pending_events(stream);
    const int64 events = pending == nullptr ? 0 : pending->size();
    written_[&task][stream] += events - std::exchange(credited_[stream], events);
  }
}

std::map<Oid, int64> Outputs::written_by(const Task& task) const {
  const auto found = written_.find(&task);
  return found == written_.end() ? std::map<Oid, int64>{} : found->second;
}

void Outputs::store() const {
  for (const auto& [task, streams] : outputs_) {
    if (streams.size() == task->outputs.size()) continue;
    const Oid view = task->view;
    const std::vector all(streams.begin(), streams.end());
    pg::call([&] { catalog::write_outputs(view, all); });
  }
}

void Outputs::committed() const {
  for (const auto& [task, streams] : outputs_) {
    if (streams.size() == task->outputs.size()) continue;
    task->outputs.assign(streams.begin(), streams.end());
    task->is_linked = false;
  }
}

}  // namespace weir::runtime
