// Which queries write, and which look up, each relation. It goes by what their steps have locked
// and written.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "runtime/task.h"

namespace weir::runtime {

class Links {
 public:
  struct Uses {
    std::vector<Oid> written;  // streams too
    std::vector<Oid> looked_up;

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

 private:
  std::map<Oid, Uses> uses_;
  std::map<Oid, std::set<Oid>> writers_;
  std::map<Oid, std::set<Oid>> lookers_;
  uint64 version_ = 1;
};

}  // namespace weir::runtime
