#include "engine/synopsis/frequent_items.h"

#include <algorithm>
#include <tuple>

#include "engine/synopsis/sketch_kind.h"

namespace weir::engine {

constinit const SketchKind kFrequentItems =
    kind_of<FrequentItems>(SketchKind::Tag::kFrequentItems, "top-k", {"k", 1, 100'000, 1},
                           {"counters", 1, 1'000'000, 1000});

FrequentItems::FrequentItems(const SketchShape& shape, std::pmr::memory_resource* memory)
    : Sketch(shape, memory),
      counters_(static_cast<std::size_t>(std::max(shape.parameters[0], shape.parameters[1]))),
      entries_(memory),
      index_(memory) {}

inline FrequentItems::Entry* FrequentItems::find(std::uint64_t hash) {
  const GroupId id = index_.find(hash, [&](GroupId each) { return entries_[each].hash == hash; });
  return id == kNoGroup ? nullptr : &entries_[id];
}

FrequentItems::Entry& FrequentItems::admit(std::uint64_t hash, std::string_view value) {
  if (entries_.size() == 2 * counters_) lower_counters();
  index_.add(hash, static_cast<GroupId>(entries_.size()));
  return entries_.emplace_back(Entry{hash, 0, 0, std::pmr::string(value, memory())});
}

// More than `counters_` of them lose the whole amount, which is what bounds the error. Entries that
// reach zero are kept as far as there is room, so that there are always k to show.
void FrequentItems::lower_counters() {
  const auto cut = entries_.begin() + static_cast<std::ptrdiff_t>(counters_);
  std::nth_element(entries_.begin(), cut, entries_.end(),
                   [](const Entry& left, const Entry& right) {
                     return std::tie(left.counter, left.seen) > std::tie(right.counter, right.seen);
                   });
  const std::int64_t amount = cut->counter;
  entries_.erase(cut, entries_.end());
  index_ = HashIndex(memory());
  for (GroupId id = 0; Entry & entry : entries_) {
    entry.counter -= amount;
    index_.add(entry.hash, id++);
  }
}

inline void FrequentItems::add(const SketchInput& input, Row row, Weight weight) {
  Entry* entry = find(input.hashes[row]);
  if (entry == nullptr) entry = &admit(input.hashes[row], input.values->of(row).value_or(""));
  entry->seen = add_counts(entry->seen, weight);
  entry->counter += weight;
}

void FrequentItems::merge(const Sketch& later) {
  for (const Entry& other : static_cast<const FrequentItems&>(later).entries_) {
    Entry* entry = find(other.hash);
    if (entry == nullptr) entry = &admit(other.hash, other.value);
    entry->seen = add_counts(entry->seen, other.seen);
    entry->counter += other.counter;
  }
}

void FrequentItems::save(ByteWriter& out) {
  out.varint(entries_.size());
  for (const Entry& entry : entries_) {
    out.fixed(entry.hash);
    out.sized(entry.value);
    out.varint(entry.counter);
    out.varint(entry.seen);
  }
}

void FrequentItems::load(ByteReader& in) {
  const std::uint64_t size = in.varint();
  require_intact(size <= 2 * counters_, "there are too many counters");
  while (entries_.size() < size) {
    const auto hash = in.fixed<std::uint64_t>();
    require_intact(find(hash) == nullptr, "a value has two counters");
    Entry& entry = admit(hash, in.sized());
    entry.counter = load_count(in);
    entry.seen = load_count(in);
    require_intact(entry.counter <= entry.seen, "a counter is out of range");
  }
}

std::vector<FrequentItems::Item> FrequentItems::top() const {
  std::vector<Item> items;
  items.reserve(entries_.size());
  for (const Entry& entry : entries_) items.push_back({entry.value, entry.seen});
  const auto k = std::min(static_cast<std::ptrdiff_t>(parameters()[0]), std::ssize(items));
  std::partial_sort(items.begin(), items.begin() + k, items.end(), [](Item left, Item right) {
    return std::tie(right.count, left.value) < std::tie(left.count, right.value);
  });
  items.resize(k);
  return items;
}

}  // namespace weir::engine
