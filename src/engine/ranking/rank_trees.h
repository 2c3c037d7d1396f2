// Rows in order, with their ranks: a B-tree for each partition of a top-N, in which every link has
// the tally of the rows under it. The order is the caller's, and a row may be of any size.
//
// A tree is opened, changed, and then saved. Meanwhile it holds two versions, the one that was
// saved and the present one, so that report() can tell the net change without looking at rows whose
// standing has not changed. Only the nodes on the way to a change are read.
//
// As in a btree index, a node goes when it is empty, and is never merged.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/aggregates/tree_node.h"
#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/ranking/ranks.h"

namespace weir::engine {

struct SortValue {
  Word value = 0;
  bool is_null = false;
};

struct RankedRow {
  std::string_view image;  // all that is stored of it
  const SortValue* keys = nullptr;
};

class RowOrder {
 public:
  virtual ~RowOrder() = default;

  // A row goes after those that it is equal to.
  virtual int compare(const RankedRow& left, const RankedRow& right) = 0;
  virtual bool are_peers(const RankedRow& left, const RankedRow& right) = 0;

  // The keys of a stored row, which take no more memory than its image and a little for each.
  virtual const SortValue* keys_of(std::string_view image, Arena& arena) = 0;
};

// After an exception, it and all of its open trees must be discarded.
class RankTrees {
  struct Node;

 public:
  // A link to a node. That to the root stands for the tree.
  struct Tree {
    Tally saved = {};
    Tally present = {};
    Node* node = nullptr;  // if it has been read
    std::int64_t id = 0;   // if it is in the store
    bool has_changed = false;
  };

  RankTrees(const RankFilter& filter, RowOrder& order, NodeStore& store);

  // Takes what save() wrote, or nothing for a new tree.
  Tree& open(std::string_view saved);

  // Copies a row, so that it lasts as long as the open trees.
  const RankedRow& keep(std::string_view image);

  // If `is_same_if_equal`, it may cancel the removal of an equal row.
  void insert(Tree& tree, const RankedRow& row, bool is_same_if_equal);

  // Removes one row that is equal to this one, if there is any.
  void remove(Tree& tree, const RankedRow& row);

  // Where no row ever leaves: removes those that the filter can never show again.
  void trim(Tree& tree);

  // Of a tree that is not empty.
  const RankedRow& last(Tree& tree) { return *at(tree, tree.present.rows - 1).row; }

  // Gets a row's image, which is good only during the call, and the tally up to and including it.
  using Visit = std::function<void(std::string_view image, const Tally& tally, Weight weight)>;

  // What the filter showed and no longer does, and the reverse.
  void report(Tree& tree, const Visit& visit);

  // Either of these is the last use of an open tree. The first appends to `out` what leads to the
  // tree, and a small tree itself. The second visits all that the filter shows, and deletes it.
  void save(Tree& tree, std::string& out);
  void drain(Tree& tree, const Visit& visit);

  // Completes the writes of those two, and frees all open trees.
  void close_all();

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  // Stored.
  enum class Standing : std::uint8_t { kAbsent = 0, kFollows = 1, kLeads = 2 };

  // In a leaf, a row. Otherwise a child, and a row that is not greater than any in that, nor less
  // than any before; the first child needs none.
  struct Entry {
    const RankedRow* row = nullptr;
    Tree* child = nullptr;
    Standing was = Standing::kAbsent;
    Standing is = Standing::kAbsent;

    [[nodiscard]] Tally saved() const { return child != nullptr ? child->saved : tally_of(was); }
    [[nodiscard]] Tally present() const { return child != nullptr ? child->present : tally_of(is); }
    [[nodiscard]] std::size_t bytes() const { return row == nullptr ? 0 : row->image.size(); }
  };

  struct Node {
    bool is_leaf = true;
    Entry* entries = nullptr;
    std::uint32_t size = 0;
    std::uint32_t capacity = 0;
    std::size_t bytes = 0;  // of its rows
    NodeStore::Place place = NodeStore::kNoPlace;

    [[nodiscard]] Entry* begin() const { return entries; }
    [[nodiscard]] Entry* end() const { return entries + size; }
  };

  static Tally tally_of(Standing standing) {
    return {standing != Standing::kAbsent ? 1 : 0, standing == Standing::kLeads ? 1 : 0};
  }

  template <typename T>
  T* make(const T& value, std::size_t count = 1) {
    bytes_ += count * sizeof(T);
    return arena_.filled(count, value);
  }

  // In rank_trees.cpp. A place is the number of present rows before a row.
  Entry* after_equals(const Node& node, const RankedRow& row);
  std::int64_t insert_under(Tree& tree, const RankedRow& row, bool is_same_if_equal);
  void add_entry(Node& node, const Entry* before, const Entry& entry);
  void split_if_full(Node& parent, const Entry* entry);
  const Entry& at(Tree& tree, std::int64_t place);
  void set(Tree& tree, std::int64_t place, Standing standing);
  static bool is_full(const Node& node);
  static void add_up(Tree& tree);

  // In rank_tree_walks.cpp. The tallies are of the rows before the tree, and are moved past it.
  void report(Tree& tree, Tally& saved, Tally& present, const Visit& visit);
  void drain(Tree& tree, Tally& tally, const Visit& visit);
  template <typename Use>
  void borrow(Tree& tree, Use use);

  // In rank_tree_storage.cpp.
  Node& node_of(Tree& tree) { return tree.node != nullptr ? *tree.node : load(tree); }
  Node& load(Tree& tree);
  Node& parse(std::string_view bytes);
  void prune(Tree& tree);
  void write_children(const Node& node);
  static void encode(const Node& node, std::string& out);
  void write(Tree& tree, std::string bytes);
  void erase(Tree& tree);
  void send_writes();

  struct Write {
    std::int64_t id = 0;
    NodeStore::Place place = NodeStore::kNoPlace;
    std::string bytes;
  };

  RankFilter filter_;
  bool has_peers_;  // otherwise every row is taken to lead
  RowOrder& order_;
  NodeStore& store_;
  Arena arena_;
  std::size_t bytes_ = 0;
  std::vector<Write> writes_;
  std::size_t write_bytes_ = 0;
  std::vector<NodeStore::Place> erased_;
};

}  // namespace weir::engine
