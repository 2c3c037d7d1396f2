// An open-addressing index from hashes to 32-bit ids. Its owner keeps the keys, and says which id
// matches. A slot holds the high half of the hash too, so a probe seldom looks at a wrong key, and
// growing looks at none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <vector>

#include "engine/batch.h"

namespace weir::engine {

class HashIndex {
 public:
  // Ids stay below this, which leaves its owners some numbers for marks of their own.
  static constexpr std::size_t kMaxSize = std::size_t{3} << 30U;

  // Allocates nothing until the first add().
  explicit HashIndex(std::pmr::memory_resource* memory) : slots_(memory) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  // Whether it is too big for a processor's nearer caches, so that prefetching pays.
  [[nodiscard]] bool is_large() const { return slots_.size() > kSmallSlots; }

  // Only for an index that is not empty.
  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&slots_[home(tag_of(hash))]); }

  // The first id with this hash for which `matches(id)` holds, or kNoGroup.
  template <typename Matches>
  [[nodiscard]] GroupId find(std::uint64_t hash, Matches matches) const {
    if (size_ == 0) return kNoGroup;
    const std::uint32_t tag = tag_of(hash);
    for (std::size_t place = home(tag);; place = next(place)) {
      const Slot slot = slots_[place];
      if (slot.id == kNoGroup || (slot.tag == tag && matches(slot.id))) return slot.id;
    }
  }

  // Adds the id of a key that find() did not find.
  void add(std::uint64_t hash, GroupId id) {
    if (size_ >= limit_) grow();
    put({tag_of(hash), id});
    ++size_;
  }

 private:
  static constexpr std::size_t kSmallSlots = std::size_t{1} << 14U;

  struct Slot {
    std::uint32_t tag = 0;
    GroupId id = kNoGroup;
  };

  static std::uint32_t tag_of(std::uint64_t hash) {
    return static_cast<std::uint32_t>(hash >> 32U);
  }

  // Slots are in the order of their tags, nearly, so growing reads and writes memory in sequence.
  [[nodiscard]] std::size_t home(std::uint32_t tag) const { return (tag * slots_.size()) >> 32U; }
  [[nodiscard]] std::size_t next(std::size_t place) const {
    return (place + 1) & (slots_.size() - 1);
  }

  void put(Slot slot) {
    std::size_t place = home(slot.tag);
    while (slots_[place].id != kNoGroup) place = next(place);
    slots_[place] = slot;
  }

  void grow();

  std::pmr::vector<Slot> slots_;  // none, or a power of two
  std::size_t size_ = 0;
  std::size_t limit_ = 0;  // the size at which it must grow
};

// How many rows ahead of its probes a loop prefetches.
inline constexpr std::size_t kPrefetchRows = 16;

}  // namespace weir::engine
