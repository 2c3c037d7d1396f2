// What a compiled query was made from, to tell when it must be made again.
#pragma once

#include <utility>
#include <vector>

#include "pg/server.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace weir::runtime {

class Dependencies {
 public:
  // Make it before reading the catalog: it heeds every invalidation from then on. Throws.
  Dependencies();

  void add(Oid relation);
  void add(const PlannedStmt& statement);

  [[nodiscard]] const std::vector<Oid>& relations() const { return relations_; }

  // Up to date once the relations are locked.
  bool have_changed();

  // The same ones, heeding what comes from now on.
  [[nodiscard]] Dependencies renewed() const;

 private:
  std::vector<Oid> relations_;
  std::vector<std::pair<int, uint32>> cache_entries_;
  uint64 seen_;
  bool changed_ = false;
};

}  // namespace weir::runtime
