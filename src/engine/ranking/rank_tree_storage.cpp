// The stored form of a tree. Numbers are varints, and a row is its length and its image.
//
//   tree:   version, 0, node   or   version, link
//   node:   version, whether it is a leaf, the number of entries, the entries
//   entry:  in a leaf: standing, row;  otherwise: link, and but for the first a row
//   link:   the ID of a node in the store, and its tally: rows, leaders, ahead

#include <algorithm>

#include "engine/bytes.h"
#include "engine/ranking/rank_trees.h"

namespace weir::engine {
namespace {

constexpr std::uint8_t kVersion = 1;

// The server would compress a partition's row that is much longer.
constexpr std::size_t kLargestInlineRoot = 1800;

constexpr std::size_t kWrittenAtOnce = std::size_t{1} << 18U;

void check_version(ByteReader& in) {
  if (in.fixed<std::uint8_t>() != kVersion)
    throw CorruptData("the rows of a top-N are stored in an unknown version");
}

void save_link(const RankTrees::Tree& tree, ByteWriter& out) {
  for (const std::int64_t number :
       {tree.id, tree.present.rows, tree.present.leaders, tree.present.ahead}) {
    out.varint(number);
  }
}

RankTrees::Tree load_link(std::uint64_t id, ByteReader& in) {
  const auto number = [&] {
    const std::uint64_t value = in.varint();
    if (value > RankRange::kEndless >> 8U) throw CorruptData("a top-N has too many rows");
    return static_cast<std::int64_t>(value);
  };
  const Tally tally{number(), number(), number()};
  return {tally, tally, nullptr, static_cast<std::int64_t>(id)};
}

}  // namespace

RankTrees::Tree& RankTrees::open(std::string_view saved) {
  if (saved.empty()) return *make(Tree{.node = make(Node{})});
  ByteReader in(saved);
  check_version(in);
  if (const std::uint64_t id = in.varint()) return *make(load_link(id, in));
  Node& root = parse(in.raw(in.remaining()));
  Tally tally;
  for (const Entry& entry : root) tally = tally + entry.present();
  return *make(Tree{tally, tally, &root});
}

RankTrees::Node& RankTrees::load(Tree& tree) {
  std::string bytes;
  const NodeStore::Place place = store_.read(tree.id, bytes);
  Node& node = parse(bytes);
  node.place = place;
  std::int64_t rows = 0;
  for (const Entry& entry : node) rows += entry.present().rows;
  if (rows != tree.present.rows) throw CorruptData("a node of a top-N has lost count of its rows");
  return *(tree.node = &node);
}

RankTrees::Node& RankTrees::parse(std::string_view bytes) {
  ByteReader in(bytes);
  check_version(in);
  Node& node = *make(Node{.is_leaf = in.varint() != 0});
  const std::uint64_t count = in.varint();
  if (count == 0 || count > in.remaining()) throw CorruptData("a node of a top-N has a bad size");
  node.capacity = count + 2;
  node.entries = make(Entry{}, node.capacity);
  while (node.size < count) {
    Entry entry;
    if (node.is_leaf) {
      entry.was = entry.is = in.fixed<Standing>();
      if (entry.is != Standing::kLeads && entry.is != Standing::kFollows)
        throw CorruptData("a row of a top-N has no standing");
    } else {
      entry.child = make(load_link(in.varint(), in));
    }
    if (node.is_leaf || node.size > 0) entry.row = &keep(in.sized());
    add_entry(node, node.end(), entry);
  }
  if (in.remaining() > 0) throw CorruptData("a node of a top-N is too long");
  return node;
}

void RankTrees::save(Tree& tree, std::string& out) {
  prune(tree);
  if (tree.present.rows == 0) return erase(tree);
  while (!node_of(tree).is_leaf && tree.node->size == 1) {
    erase(tree);
    tree = *tree.node->entries[0].child;
  }
  write_children(*tree.node);
  ByteWriter writer(out);
  writer.fixed(kVersion);
  const std::size_t start = out.size();
  writer.varint(0);
  encode(*tree.node, out);
  if (out.size() - start <= kLargestInlineRoot) return erase(tree);
  write(tree, out.substr(start + 1));
  out.resize(start);
  save_link(tree, writer);
}

// Takes out the rows that are gone, and the nodes that this leaves empty.
void RankTrees::prune(Tree& tree) {
  if (!tree.has_changed) return;
  Node& node = *tree.node;
  for (const Entry& entry : node) {
    if (node.is_leaf) break;
    prune(*entry.child);
    if (entry.child->present.rows == 0) erase(*entry.child);
  }
  const auto is_gone = [](const Entry& entry) { return entry.present().rows == 0; };
  node.size = std::remove_if(node.begin(), node.end(), is_gone) - node.begin();
}

void RankTrees::write_children(const Node& node) {
  for (const Entry& entry : node) {
    if (node.is_leaf || !entry.child->has_changed) continue;
    write_children(*entry.child->node);
    std::string bytes;
    encode(*entry.child->node, bytes);
    write(*entry.child, std::move(bytes));
  }
}

void RankTrees::encode(const Node& node, std::string& out) {
  ByteWriter writer(out);
  writer.fixed(kVersion);
  writer.varint(node.is_leaf ? 1 : 0);
  writer.varint(node.size);
  for (const Entry& entry : node) {
    if (node.is_leaf) {
      writer.fixed(entry.is);
    } else {
      save_link(*entry.child, writer);
    }
    if (node.is_leaf || &entry != node.begin()) writer.sized(entry.row->image);
  }
}

void RankTrees::write(Tree& tree, std::string bytes) {
  if (tree.id == 0) tree.id = store_.new_id();
  write_bytes_ += bytes.size();
  writes_.push_back({tree.id, tree.node->place, std::move(bytes)});
  if (write_bytes_ > kWrittenAtOnce) send_writes();
}

void RankTrees::erase(Tree& tree) {
  if (tree.id == 0) return;
  erased_.push_back(node_of(tree).place);
  if (erased_.size() >= kBatchRows) send_writes();
}

void RankTrees::send_writes() {
  if (!erased_.empty()) store_.erase(erased_);
  std::vector<NodeStore::Node> nodes;
  nodes.reserve(writes_.size());
  for (const Write& each : writes_) nodes.push_back({each.id, each.place, each.bytes});
  store_.write(nodes);
  erased_.clear();
  writes_.clear();
  write_bytes_ = 0;
}

void RankTrees::close_all() {
  send_writes();
  arena_.reset();
  bytes_ = 0;
}

}  // namespace weir::engine
