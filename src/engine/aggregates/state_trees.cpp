#include "engine/aggregates/state_trees.h"

#include <algorithm>
#include <array>

#include "engine/hashing.h"

namespace weir::engine {
namespace {

// A change in memory is three numbers, which are its key, its weight plus 1 (so that -1 is short)
// and its length; and then its bytes, of which so many are appended in the same call.
constexpr std::size_t kShortEntry = 32;

// Rows mostly come, and leave, in the order of their keys.
void sort_by_key(std::vector<TreeItem>& changes) {
  if (!std::ranges::is_sorted(changes, {}, &TreeItem::key)) {
    std::ranges::stable_sort(changes, {}, &TreeItem::key);
  }
}

// Arrivals and departures, each of which is nearly sorted, although together they are not.
class ChangeSorter {
 public:
  std::span<const TreeItem> sorted(std::string_view changes, Arena& arena) {
    arrivals_.clear();
    departures_.clear();
    for (ByteReader in(copy_bytes(changes, arena)); in.remaining() > 0;) {
      const TreeItem change{static_cast<std::int64_t>(in.varint()),
                            static_cast<Weight>(in.varint() - 1), in.sized()};
      (change.count > 0 ? arrivals_ : departures_).push_back(change);
    }
    sort_by_key(arrivals_);
    sort_by_key(departures_);
    const std::size_t count = arrivals_.size() + departures_.size();
    auto* all = arena.allocate<TreeItem>(count);
    std::ranges::merge(arrivals_, departures_, all, {}, &TreeItem::key, &TreeItem::key);
    return {all, count};
  }

 private:
  std::vector<TreeItem> arrivals_;
  std::vector<TreeItem> departures_;
};

}  // namespace

void StateTrees::grow(std::size_t groups) {
  if (groups <= trees_.size()) return;
  trees_.resize(groups);
  root_sizes_.resize(groups);
}

void StateTrees::change(GroupId group, std::int64_t key, std::string_view bytes, Weight weight) {
  if (weight == 0) return;
  if (!has_changes(group)) changed_.push_back(group);
  std::array<char, 3 * kLongestVarint + kShortEntry> change;
  char* end = put_varint(put_varint(put_varint(change.data(), key), weight + 1), bytes.size());
  const std::size_t copied = bytes.copy(end, kShortEntry);
  trees_[group].append(change.data(), end + copied - change.data());
  if (copied < bytes.size()) trees_[group].append(bytes.substr(copied));
}

// Short keys take less room, and entries that share one are told apart by their bytes.
std::int64_t StateTrees::key_of(std::string_view bytes) {
  return static_cast<std::int64_t>(hash_bytes(bytes) >> 32U);
}

void StateTrees::flush(Arena& arena) {
  const Arena::Mark mark = arena.mark();
  TreeUpdate update(options_, store_, folder_);
  ChangeSorter sorter;
  // One that was cleared and then changed again is there twice.
  if (!std::ranges::is_sorted(changed_)) std::ranges::sort(changed_);
  changed_.erase(std::unique(changed_.begin(), changed_.end()), changed_.end());
  for (const GroupId group : changed_) {
    if (!has_changes(group)) continue;
    std::pmr::string& tree = trees_[group];
    std::span changes = sorter.sorted(std::string_view(tree).substr(root_sizes_[group]), arena);
    tree.resize(root_sizes_[group]);
    changes = update.add(tree, changes);
    if (!update.full()) continue;
    update.run();
    while (!changes.empty()) {
      changes = update.add(tree, changes);
      update.run();
    }
    arena.rewind(mark);
  }
  update.run();
  arena.rewind(mark);
  for (const GroupId group : changed_) root_sizes_[group] = trees_[group].size();
  changed_.clear();
}

void StateTrees::load(GroupId group, ByteReader& in) {
  trees_[group] = in.sized();
  root_sizes_[group] = trees_[group].size();
}

void StateTrees::clear(GroupId group) {
  erase_children(NodeReader(root(group)));
  trees_[group].clear();
  trees_[group].shrink_to_fit();
  root_sizes_[group] = 0;
}

void StateTrees::erase_children(NodeReader node) {
  if (node.level() == 0) return;
  std::vector<NodeStore::Place> places;
  std::string child;
  while (node.remaining() > 0) {
    places.push_back(store_.read(node.next().child, child));
    erase_children(NodeReader(child, node.level() - 1));
  }
  store_.erase(places);
}

}  // namespace weir::engine
