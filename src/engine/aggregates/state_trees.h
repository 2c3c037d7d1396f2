// A B-tree for each group, from which an aggregate that cannot take a row back is computed again
// at a logarithmic cost. Leaves hold entries under 64-bit keys, and the nodes above hold the state
// of each child. Only the roots and the changes since the last flush are in memory.
//
// A root is saved with its group, so a small group has no node in the store. Nodes are never
// merged, but go when they are empty.
#pragma once

#include <memory_resource>
#include <vector>

#include "engine/aggregates/tree_update.h"
#include "engine/batch.h"

namespace weir::engine {

// If a method throws, the trees must be discarded.
class StateTrees {
 public:
  StateTrees(const TreeOptions& options, NodeStore& store, NodeFolder* folder,
             std::pmr::memory_resource* memory)
      : options_(options),
        store_(store),
        folder_(folder),
        trees_(memory),
        root_sizes_(memory),
        changed_(memory) {}

  void grow(std::size_t groups);

  // Adds an entry `weight` times, or removes it; see TreeOptions::matches_bytes.
  void change(GroupId group, std::int64_t key, std::string_view bytes, Weight weight);

  // A key for an entry that has none, in trees that match bytes.
  static std::int64_t key_of(std::string_view bytes);

  // Throws CorruptData if a removal finds nothing.
  void flush(Arena& arena);

  // As of the last flush.
  [[nodiscard]] std::string_view root(GroupId group) const {
    return std::string_view(trees_[group]).substr(0, root_sizes_[group]);
  }

  void save(GroupId group, ByteWriter& out) const { out.sized(root(group)); }
  void load(GroupId group, ByteReader& in);

  // Empties a tree, of its changes too.
  void clear(GroupId group);

 private:
  [[nodiscard]] bool has_changes(GroupId group) const {
    return trees_[group].size() > root_sizes_[group];
  }
  void erase_children(NodeReader node);

  TreeOptions options_;
  NodeStore& store_;
  NodeFolder* folder_;

  // By group: its root followed by its changes, and where the root ends.
  std::pmr::vector<std::pmr::string> trees_;
  std::pmr::vector<std::uint32_t> root_sizes_;

  std::pmr::vector<GroupId> changed_;
};

}  // namespace weir::engine
