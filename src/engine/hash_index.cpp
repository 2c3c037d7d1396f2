#include "engine/hash_index.h"

#include <algorithm>
#include <stdexcept>

namespace weir::engine {

void HashIndex::grow() {
  if (size_ >= kMaxSize) throw std::length_error("a hash table has too many keys");
  std::pmr::vector<Slot> old(std::max<std::size_t>(4, 2 * slots_.size()), slots_.get_allocator());
  old.swap(slots_);
  for (const Slot slot : old) {
    if (slot.id != kNoGroup) put(slot);
  }
  // In a small index collisions are the main cost, and in a large one memory is.
  limit_ = is_large() ? slots_.size() / 4 * 3 : slots_.size() / 2;
}

}  // namespace weir::engine
