// Changing an open tree.

#include "engine/ranking/rank_trees.h"

#include <algorithm>

namespace weir::engine {
namespace {

// A node is split beyond either. Two of them should fit a page.
constexpr std::uint32_t kMostEntries = 64;
constexpr std::size_t kMostBytes = 3600;

// However wide the rows, each half of a node must branch.
constexpr std::uint32_t kFewestToSplit = 4;

}  // namespace

RankTrees::RankTrees(const RankFilter& filter, RowOrder& order, NodeStore& store)
    : filter_(filter),
      has_peers_(filter.depends_on(kRank) || filter.depends_on(kDenseRank)),
      order_(order),
      store_(store) {}

const RankedRow& RankTrees::keep(std::string_view image) {
  char* copy = arena_.allocate<char>(image.size());
  image = {copy, image.copy(copy, image.size())};
  bytes_ += 2 * image.size() + sizeof(RankedRow);
  return *make(RankedRow{image, order_.keys_of(image, arena_)});
}

void RankTrees::insert(Tree& tree, const RankedRow& row, bool is_same_if_equal) {
  const std::int64_t place = insert_under(tree, row, is_same_if_equal);
  if (is_full(*tree.node)) {
    Tree* child = make(tree);
    tree.node = make(Node{.is_leaf = false});
    tree.id = 0;
    add_entry(*tree.node, nullptr, {.child = child});
    split_if_full(*tree.node, tree.node->begin());
  }
  if (!has_peers_) return;
  if (place > 0 && order_.are_peers(*at(tree, place - 1).row, row)) {
    set(tree, place, Standing::kFollows);
  } else if (place + 1 < tree.present.rows && order_.are_peers(*at(tree, place + 1).row, row)) {
    set(tree, place + 1, Standing::kFollows);
  }
}

void RankTrees::remove(Tree& tree, const RankedRow& row) {
  std::int64_t place = -1;  // of the last row that is not greater
  for (Tree* link = &tree; link != nullptr;) {
    const Node& node = node_of(*link);
    const Entry* end = after_equals(node, row) - (node.is_leaf ? 0 : 1);
    for (const Entry* entry = node.begin(); entry != end; ++entry) place += entry->present().rows;
    link = node.is_leaf ? nullptr : end->child;
  }
  if (place < 0) return;
  const Entry found = at(tree, place);
  if (order_.compare(*found.row, row) != 0) return;
  set(tree, place, Standing::kAbsent);
  if (has_peers_ && found.is == Standing::kLeads && place < tree.present.rows &&
      at(tree, place).is == Standing::kFollows) {
    set(tree, place, Standing::kLeads);
  }
}

void RankTrees::trim(Tree& tree) {
  while (tree.present.rows > 0 && filter_.is_after(tree.present))
    set(tree, tree.present.rows - 1, Standing::kAbsent);
}

RankTrees::Entry* RankTrees::after_equals(const Node& node, const RankedRow& row) {
  return std::partition_point(
      node.begin() + (node.is_leaf ? 0 : 1), node.end(),
      [&](const Entry& entry) { return order_.compare(*entry.row, row) <= 0; });
}

// Returns its place. It leads, for now.
std::int64_t RankTrees::insert_under(Tree& tree, const RankedRow& row, bool is_same_if_equal) {
  Node& node = node_of(tree);
  Entry* const end = after_equals(node, row);
  Entry* entry = node.is_leaf ? end : end - 1;
  std::int64_t place = 0;
  for (const Entry* before = node.begin(); before != entry; ++before)
    place += before->present().rows;

  if (node.is_leaf) {
    // Of equal rows remove() takes the last, so this takes the first that is gone.
    while (is_same_if_equal && entry != node.begin() && entry[-1].is == Standing::kAbsent &&
           entry[-1].row->image == row.image && order_.compare(*entry[-1].row, row) == 0) {
      --entry;
    }
    if (entry != end) {
      entry->is = Standing::kLeads;
    } else {
      add_entry(node, end, {.row = &row, .is = Standing::kLeads});
    }
  } else {
    place += insert_under(*entry->child, row, is_same_if_equal);
    split_if_full(node, entry);
  }
  add_up(tree);
  return place;
}

void RankTrees::add_entry(Node& node, const Entry* before, const Entry& entry) {
  const std::ptrdiff_t index = before - node.entries;
  if (node.size == node.capacity) {
    node.capacity = 2 * node.size + 2;
    Entry* larger = make(Entry{}, node.capacity);
    std::copy(node.begin(), node.end(), larger);
    node.entries = larger;
  }
  std::copy_backward(node.begin() + index, node.end(), node.end() + 1);
  node.entries[index] = entry;
  ++node.size;
  node.bytes += entry.bytes();
}

bool RankTrees::is_full(const Node& node) {
  return node.size > kMostEntries || (node.bytes > kMostBytes && node.size >= kFewestToSplit);
}

void RankTrees::split_if_full(Node& parent, const Entry* entry) {
  Tree& left = *entry->child;
  Node& node = *left.node;
  if (!is_full(node)) return;
  Tree& right =
      *make(Tree{.node = make(Node{node.is_leaf, make(Entry{}, node.size), 0, node.size})});
  const std::uint32_t kept = node.size / 2;
  for (std::uint32_t i = kept; i < node.size; ++i)
    add_entry(*right.node, right.node->end(), node.entries[i]);
  node.size = kept;
  node.bytes -= right.node->bytes;
  for (Tree* half : {&left, &right}) {
    half->saved = {};
    for (const Entry& each : *half->node) half->saved = half->saved + each.saved();
    add_up(*half);
  }
  add_entry(parent, entry + 1, {right.node->entries[0].row, &right});
}

const RankTrees::Entry& RankTrees::at(Tree& tree, std::int64_t place) {
  const Entry* entry = node_of(tree).begin();
  for (; place >= entry->present().rows; ++entry) place -= entry->present().rows;
  return entry->child == nullptr ? *entry : at(*entry->child, place);
}

void RankTrees::set(Tree& tree, std::int64_t place, Standing standing) {
  Node& node = node_of(tree);
  Entry* entry = node.begin();
  for (; place >= entry->present().rows; ++entry) place -= entry->present().rows;
  if (!node.is_leaf) {
    set(*entry->child, place, standing);
  } else if (standing != Standing::kAbsent || entry->was != Standing::kAbsent) {
    entry->is = standing;
  } else {
    node.bytes -= entry->bytes();
    std::copy(entry + 1, node.end(), entry);
    --node.size;
  }
  add_up(tree);
}

void RankTrees::add_up(Tree& tree) {
  Tally sum;
  for (const Entry& entry : *tree.node) sum = sum + entry.present();
  tree.present = sum;
  tree.has_changed = true;
}

}  // namespace weir::engine
