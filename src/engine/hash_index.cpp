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
  // In a small index the main cost is the mispredicted branch of a collision, so it is kept sparse.
  // In a large one it is memory, as it is in tiny ones, of which there may be very many.
  constexpr std::size_t kTinySlots = 64;
  const bool sparse = slots_.size() > kTinySlots && !is_large();
  limit_ = sparse ? slots_.size() / 4 : slots_.size() / 4 * 3;
}

}  // namespace weir::engine
