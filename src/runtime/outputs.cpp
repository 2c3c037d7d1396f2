#include "runtime/outputs.h"

#include "stream/writer.h"

namespace weir::runtime {

void Outputs::credit(Task& task) {
  for (const Oid stream : stream::take_written_streams()) {
    outputs_.try_emplace(&task, task.outputs.begin(), task.outputs.end())
        .first->second.insert(stream);
  }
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
