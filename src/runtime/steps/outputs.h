// The streams that the tasks of one step write to. They are noted as they are written, and not
// taken from a plan, because a trigger or a function may write to any stream.
#pragma once

#include <map>
#include <set>

#include "runtime/steps/task.h"

namespace weir::runtime {

class Outputs {
 public:
  // What has been written since the last call is this task's work.
  void credit(Task& task);
  [[nodiscard]] bool empty() const { return outputs_.empty(); }

  // How many events it has written to each stream.
  [[nodiscard]] std::map<Oid, int64> written_by(const Task& task) const;

  // In the step's transaction, so that whoever sees its positions sees where its events went.
  void store() const;
  void committed() const;

 private:
  std::map<Task*, std::set<Oid>> outputs_;  // with those known before
  std::map<const Task*, std::map<Oid, int64>> written_;
  std::map<Oid, int64> credited_;  // by stream
};

}  // namespace weir::runtime
