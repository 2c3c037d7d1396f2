#include "engine/aggregates/tree_update.h"

#include <algorithm>
#include <utility>

namespace weir::engine {
namespace {

using Items = std::span<const TreeItem>;

// However large their states are, so that a tree is never much higher than a logarithm.
constexpr std::size_t kFewestChildren = 4;

std::size_t size_of(const TreeItem& item) {
  constexpr std::size_t kUsualOverhead = 10;
  return item.bytes.size() + kUsualOverhead;
}

std::size_t size_of(Items items) {
  std::size_t size = 0;
  for (const TreeItem& item : items) size += size_of(item);
  return size;
}

[[noreturn]] void throw_missing() { throw CorruptData("a row leaves that never arrived"); }

// These two apply a change to the entries of its key, [first, end), and return the new end.

TreeItem* apply_by_bytes(const TreeItem& change, TreeItem* first, TreeItem* end) {
  TreeItem* entry = std::ranges::find(first, end, change.bytes, &TreeItem::bytes);
  if (entry == end) *end++ = {change.key, 0, change.bytes};
  entry->count += change.count;
  if (entry->count < 0) throw_missing();
  return end;
}

// `first` moves past the entries that are used up.
TreeItem* apply_by_age(const TreeItem& change, TreeItem*& first, TreeItem* end) {
  if (change.count > 0) *end++ = change;
  for (std::int64_t left = -change.count; left > 0;) {
    if (first == end) throw_missing();
    const std::int64_t taken = std::min(left, first->count);
    left -= taken;
    first->count -= taken;
    if (first->count == 0) ++first;
  }
  return end;
}

}  // namespace

Items TreeUpdate::add(std::pmr::string& root, Items changes) {
  return descend({.root = &root}, NodeReader(copy_bytes(root, arena_)), changes);
}

// Returns the changes that it did not take.
Items TreeUpdate::descend(Visit visit, NodeReader node, Items changes) {
  const Items items = items_of(node);
  held_ += sizeof visit + items.size_bytes() + size_of(items);
  if (node.level() == 0) {
    held_ += changes.size_bytes() + size_of(changes);
    visit.items = items;
    visit.changes = changes;
    note(0, visit);
    return {};
  }
  visit.children = {arena_.allocate<Items>(items.size()), items.size()};
  for (std::size_t i = 0; i < items.size(); ++i) visit.children[i] = items.subspan(i, 1);
  note(node.level(), visit);
  do {
    const auto next = std::ranges::upper_bound(items.begin() + 1, items.end(), changes[0].key, {},
                                               &TreeItem::key);
    const bool is_last = next == items.end();
    const auto end =
        is_last ? changes.end() : std::ranges::lower_bound(changes, next->key, {}, &TreeItem::key);
    const std::int64_t id = next[-1].child;
    const Visit child{.in_parent = &visit.children[next - items.begin() - 1],
                      .stored = {id, store_.read(id, buffer_)},
                      .is_last = visit.is_last && is_last};
    const Items left = descend(child, NodeReader(copy_bytes(buffer_, arena_), node.level() - 1),
                               {changes.begin(), end});
    changes = {end - std::ssize(left), changes.end()};
  } while (!changes.empty() && !full());
  return changes;
}

void TreeUpdate::note(int level, const Visit& visit) {
  if (std::ssize(levels_) <= level) levels_.resize(level + 1);
  levels_[level].push_back(visit);
}

Items TreeUpdate::changed_entries(const Visit& leaf) {
  auto* const begin = arena_.allocate<TreeItem>(leaf.items.size() + leaf.changes.size());
  TreeItem* end = begin;
  auto old = leaf.items.begin();
  for (auto change = leaf.changes.begin(); change != leaf.changes.end();) {
    const std::int64_t key = change->key;
    while (old != leaf.items.end() && old->key < key) *end++ = *old++;
    TreeItem* first = end;
    while (old != leaf.items.end() && old->key == key) *end++ = *old++;
    for (; change != leaf.changes.end() && change->key == key; ++change) {
      end = options_.matches_bytes ? apply_by_bytes(*change, first, end)
                                   : apply_by_age(*change, first, end);
    }
  }
  end = std::copy(old, leaf.items.end(), end);
  return {begin, std::remove_if(begin, end, [](const TreeItem& item) { return item.count == 0; })};
}

Items TreeUpdate::changed_children(const Visit& inner) {
  std::size_t count = 0;
  for (const Items child : inner.children) count += child.size();
  auto* const begin = arena_.allocate<TreeItem>(count);
  TreeItem* end = begin;
  for (const Items child : inner.children) end = std::ranges::copy(child, end).out;
  return {begin, end};
}

void TreeUpdate::run() {
  for (int level = 0; level < std::ssize(levels_); ++level) run_level(level);
  if (!erased_.empty()) store_.erase(erased_);
  erased_.clear();
  levels_.clear();
  arena_.reset();
  held_ = 0;
}

void TreeUpdate::run_level(int level) {
  std::vector<Items> pieces;
  std::vector<NodeStore::Node> nodes;  // one for each piece
  std::vector<TreeItem*> references;   // the same
  const std::vector<Visit> visits = std::move(levels_[level]);
  for (Visit visit : visits) {
    const Items items = level == 0 ? changed_entries(visit) : changed_children(visit);
    if (visit.root != nullptr && fits_root(level, items)) {
      set_root(*visit.root, level, items);
      continue;
    }
    if (visit.root != nullptr) {
      visit.in_parent = arena_.filled(1, Items{});
      note(level + 1, {.root = visit.root, .children = {visit.in_parent, 1}});
    }
    if (items.empty()) erased_.push_back(visit.stored.place);

    const std::size_t first = pieces.size();
    split(level, items, visit.is_last, pieces);
    auto* in_parent = arena_.allocate<TreeItem>(pieces.size() - first);
    *visit.in_parent = {in_parent, pieces.size() - first};
    for (const Items piece : std::span(pieces).subspan(first)) {
      NodeStore::Node& node = nodes.emplace_back(std::exchange(visit.stored, {}));
      if (node.place == NodeStore::kNoPlace) node.id = store_.new_id();
      node.bytes = write_node(level, piece, arena_);
      *in_parent = {piece[0].key, std::ssize(piece), {}, node.id};
      references.push_back(in_parent++);
    }
  }
  if (nodes.empty()) return;
  store_.write(nodes);
  fold(level, pieces, references);
}

// The last node of a level is filled to the brim, and any other is cut evenly. The entries of one
// key stay together.
void TreeUpdate::split(int level, Items items, bool is_last, std::vector<Items>& pieces) const {
  if (items.empty()) return;
  const std::size_t limit = options_.node_bytes;
  const std::size_t total = size_of(items);
  const std::size_t enough = is_last ? limit : total / ((total + limit - 1) / limit) + 1;
  const std::size_t fewest = level == 0 ? 1 : kFewestChildren;
  std::size_t first = 0;
  std::size_t size = 0;
  for (std::size_t i = 0; i < items.size(); size += size_of(items[i++])) {
    if ((size >= enough || size + size_of(items[i]) > limit) && i - first >= fewest &&
        items[i].key != items[i - 1].key) {
      pieces.push_back(items.subspan(first, i - first));
      first = i;
      size = 0;
    }
  }
  pieces.push_back(items.subspan(first));
}

void TreeUpdate::fold(int level, std::span<Items> pieces, std::span<TreeItem*> references) {
  if (folder_ == nullptr) return;
  const auto is_unknown = [](const TreeItem& child) { return child.bytes.empty(); };
  std::size_t count = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    if (level > 0 && std::ranges::any_of(pieces[i], is_unknown)) continue;
    pieces[count] = pieces[i];
    references[count++] = references[i];
  }
  const std::span states(arena_.filled(count, std::string_view()), count);
  if (count > 0) folder_->fold(pieces.first(count), level > 0, states, arena_);
  for (std::size_t i = 0; i < count; ++i) references[i]->bytes = states[i];
}

bool TreeUpdate::fits_root(int level, Items items) const {
  return (level > 0 && items.size() == 1) || size_of(items) <= options_.root_bytes;
}

// An only child takes the root's place if that leaves room to grow. Its count saves reading most of
// those that would not.
void TreeUpdate::set_root(std::pmr::string& root, int level, Items items) {
  const auto most = static_cast<std::int64_t>(options_.root_bytes / 2 / size_of(TreeItem{}));
  while (level > 0 && items.size() == 1 && items[0].count <= most) {
    const NodeStore::Place place = store_.read(items[0].child, buffer_);
    const Items below = items_of(NodeReader(copy_bytes(buffer_, arena_), level - 1));
    if (!fits_root(level - 1, below)) break;
    erased_.push_back(place);
    items = below;
    --level;
  }
  root.assign(write_node(level, items, arena_));
  if (root.capacity() > 2 * root.size()) root.shrink_to_fit();
}

Items TreeUpdate::items_of(NodeReader node) {
  const std::span items(arena_.allocate<TreeItem>(node.remaining()), node.remaining());
  for (TreeItem& item : items) item = node.next();
  return items;
}

}  // namespace weir::engine
