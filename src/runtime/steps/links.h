// Which queries write, read and look up each relation. It goes by what their steps have locked and
// written.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "runtime/steps/task.h"

namespace weir::runtime {

class Links {
 public:
  struct Uses {
    std::vector<Oid> written;  // streams too
    std::vector<Oid> looked_up;
    std::vector<Oid> read = {};  // streams
    int priority = 0;

    bool operator==(const Uses&) const = default;
  };

  // Takes the task's locks and outputs, unless it is linked already.
  void note(Task& task);
  void forget(Oid view);

  // Rises with each change.
  [[nodiscard]] uint64 version() const { return version_; }

  [[nodiscard]] const Uses& uses_of(Oid view) const;
  [[nodiscard]] const std::set<Oid>& writers_of(Oid relation) const;
  [[nodiscard]] const std::set<Oid>& lookers_of(Oid relation) const;
  [[nodiscard]] const std::set<Oid>& readers_of(Oid stream) const;

  // The highest of its own and those of the queries that it feeds.
  int effective_priority(Oid view);

 private:
  std::map<Oid, Uses> uses_;
  std::map<Oid, std::set<Oid>> writers_;
  std::map<Oid, std::set<Oid>> lookers_;
  std::map<Oid, std::set<Oid>> readers_;
  std::map<Oid, int> effective_priorities_;  // those known under this version
  uint64 version_ = 1;
};

}  // namespace weir::runtime
