// The table of a query's tree nodes (engine/aggregates/tree_node.h): an ID and the node's bytes.
// Nothing of it is cached, since a step reads only the paths that it changes.
#pragma once

#include "engine/aggregates/tree_node.h"
#include "pg/memory.h"

extern "C" {
#include "utils/snapshot.h"
}

namespace weir::runtime {

class NodeTable final : public engine::NodeStore {
 public:
  // The process that writes the table reads it with SnapshotSelf.
  NodeTable(const char* storage, Snapshot snapshot);

  // One of plan::Plan::tables that has the same columns and index, for the process that writes it.
  NodeTable(const char* storage, int number);

  Place read(std::int64_t id, std::string& bytes) override;
  std::int64_t new_id() override;
  void write(std::span<const Node> nodes) override;
  void erase(std::span<const Place> places) override;

 private:
  Oid table_ = InvalidOid;
  Oid index_ = InvalidOid;
  Snapshot snapshot_;
};

}  // namespace weir::runtime
