// Applies sorted changes to many B-trees at once. It reads the paths that they touch, and then
// rebuilds those a level at a time, so that each level is folded and written in one call.
#pragma once

#include <memory_resource>
#include <vector>

#include "engine/aggregates/tree_node.h"
#include "engine/arena.h"

namespace weir::engine {

class NodeFolder {
 public:
  virtual ~NodeFolder() = default;

  // Sets states[i] to the state of all of nodes[i], in the arena, or leaves it empty if that cannot
  // be computed. The items' bytes are entries, or else states that are known.
  virtual void fold(std::span<const std::span<const TreeItem>> nodes, bool of_states,
                    std::span<std::string_view> states, Arena& arena) = 0;
};

struct TreeOptions {
  // Which entry a removal takes: the one with its key and its bytes, or the oldest with its key.
  bool matches_bytes = false;

  // A node stays under the size at which the server would compress its row, and a root leaves room
  // for the rest of its group's row. They hold about 128 and 32 small items.
  std::size_t node_bytes = 1792;
  std::size_t root_bytes = 448;

  // About how much an update holds in memory at a time.
  std::size_t work_bytes = std::size_t{1} << 20U;
};

class TreeUpdate {
 public:
  // Without a folder no state is ever known.
  TreeUpdate(const TreeOptions& options, NodeStore& store, NodeFolder* folder)
      : options_(options), store_(store), folder_(folder) {}

  // Takes the first of a tree's changes, at least one and more until it is full(), and returns the
  // rest. They are in the order of their keys; a negative count is a removal, and follows the key's
  // other changes. Until run(), a tree is added only once, and its root and changes stay in place.
  std::span<const TreeItem> add(std::pmr::string& root, std::span<const TreeItem> changes);
  [[nodiscard]] bool full() const { return held_ >= options_.work_bytes; }

  // Writes the nodes and sets the roots. Afterwards the update is empty.
  void run();

 private:
  using Items = std::span<const TreeItem>;

  // A node that changes.
  struct Visit {
    std::pmr::string* root = nullptr;  // set if it is one; or else
    Items* in_parent = nullptr;        // the parent's items for it
    NodeStore::Node stored = {};
    bool is_last = true;             // of its level, where rising keys arrive
    Items items = {};                // of a leaf
    Items changes = {};              // of a leaf
    std::span<Items> children = {};  // of any other: what each of its items has become
  };

  Items descend(Visit visit, NodeReader node, Items changes);
  void note(int level, const Visit& visit);
  Items changed_entries(const Visit& leaf);
  Items changed_children(const Visit& inner);
  void run_level(int level);
  void split(int level, Items items, bool is_last, std::vector<Items>& pieces) const;
  void fold(int level, std::span<Items> pieces, std::span<TreeItem*> references);
  [[nodiscard]] bool fits_root(int level, Items items) const;
  void set_root(std::pmr::string& root, int level, Items items);
  Items items_of(NodeReader node);

  TreeOptions options_;
  NodeStore& store_;
  NodeFolder* folder_;
  Arena arena_;
  std::size_t held_ = 0;
  std::vector<std::vector<Visit>> levels_;
  std::vector<NodeStore::Place> erased_;
  std::string buffer_;
};

}  // namespace weir::engine
