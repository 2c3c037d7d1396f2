// Tells whether any of some tables has been written since a snapshot, so that a copy of them is
// never used stale. Writers count their commits in stream/commit.cpp. For workers only.
#pragma once

#include <vector>

#include "stream/signals.h"

extern "C" {
#include "nodes/plannodes.h"
}

namespace weir::runtime {

std::vector<Oid> tables_read_by(const PlannedStmt& statement);

class TableWatch {
 public:
  // Take the snapshot afterwards.
  explicit TableWatch(const std::vector<Oid>& tables);
  TableWatch(const TableWatch&) = delete;
  TableWatch& operator=(const TableWatch&) = delete;
  ~TableWatch();

  // False also if it cannot be told.
  [[nodiscard]] bool unchanged() const;

  // Frees the slots of this process, as it exits.
  static void clear_all();

 private:
  struct Watched {
    stream::TableWatch* slot;
    uint64 version;
  };
  std::vector<Watched> watched_;
  uint64 prepared_version_;
  bool reliable_ = true;
};

}  // namespace weir::runtime
