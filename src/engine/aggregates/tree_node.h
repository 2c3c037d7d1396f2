// The nodes of the B-trees in engine/aggregates/state_trees.h: their stored form, and reading them.
//
// A node is a version, its level (0 for a leaf), the number of its items, and the items in the
// order of their keys. An empty tree's root is no bytes at all.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "engine/arena.h"
#include "engine/bytes.h"
#include "engine/varint.h"

namespace weir::engine {

// In a leaf: an entry, and how many times it is there. Above: a child's least key, the number of
// its items, the state of all the entries under it, and its ID. An empty state is unknown.
struct TreeItem {
  std::int64_t key = 0;
  std::int64_t count = 0;
  std::string_view bytes = {};
  std::int64_t child = 0;
};

inline std::string_view copy_bytes(std::string_view bytes, Arena& arena) {
  char* place = arena.allocate<char>(bytes.size());
  return {place, bytes.copy(place, bytes.size())};
}

std::string_view write_node(int level, std::span<const TreeItem> items, Arena& arena);

// The items point into the node's bytes.
class NodeReader {
 public:
  // A child's `level` is known from its parent.
  explicit NodeReader(std::string_view node, int level = kAnyLevel);

  [[nodiscard]] int level() const { return level_; }
  [[nodiscard]] std::size_t remaining() const { return remaining_; }

  TreeItem next() {
    key_ += in_.varint();
    TreeItem item{static_cast<std::int64_t>(key_), static_cast<std::int64_t>(in_.varint())};
    item.bytes = in_.sized();
    if (level_ > 0) item.child = static_cast<std::int64_t>(in_.varint());
    if (item.count <= 0 || (--remaining_ == 0 && in_.remaining() > 0)) {
      throw CorruptData("a tree's node is malformed");
    }
    return item;
  }

 private:
  static constexpr int kAnyLevel = -1;

  ByteReader in_;
  int level_ = 0;
  std::size_t remaining_ = 0;
  std::uint64_t key_ = 0;
};

// Where the nodes other than roots are kept.
class NodeStore {
 public:
  // What the store needs to find a node that it has read. A new node has none.
  using Place = std::uint64_t;
  static constexpr Place kNoPlace = 0;

  struct Node {
    std::int64_t id = 0;
    Place place = kNoPlace;
    std::string_view bytes = {};
  };

  virtual ~NodeStore() = default;

  // Throws CorruptData if there is no such node.
  virtual Place read(std::int64_t id, std::string& bytes) = 0;

  virtual std::int64_t new_id() = 0;
  virtual void write(std::span<const Node> nodes) = 0;
  virtual void erase(std::span<const Place> places) = 0;
};

// Covers a tree's entries in the order of their keys, with as few items as it can: calls
// visit(item, is_state) for each child whose state is known, and for the entries under the others.
// An item's bytes are good only during the call.
template <typename Visit>
void cover_tree(NodeReader node, NodeStore& store, const Visit& visit) {
  while (node.remaining() > 0) {
    const TreeItem item = node.next();
    if (node.level() == 0 || !item.bytes.empty()) {
      visit(item, node.level() > 0);
    } else {
      std::string child;
      store.read(item.child, child);
      cover_tree(NodeReader(child, node.level() - 1), store, visit);
    }
  }
}

}  // namespace weir::engine
