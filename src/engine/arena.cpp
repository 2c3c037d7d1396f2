#include "engine/arena.h"

namespace weir::engine {
namespace {

// Under AddressSanitizer each allocation is a block of its own, which rewind() frees. So an overrun
// into what would be its neighbour is reported, and so is a use after the rewind.
#ifdef WEIR_SANITIZE
constexpr bool kSeparateBlocks = true;
#else
constexpr bool kSeparateBlocks = false;
#endif

}  // namespace

void Arena::rewind(Mark mark) {
  // Some callers rewind for each row.
  const bool frees_nothing = active_ == mark.blocks ||
                             (!kSeparateBlocks && active_ == 1 && blocks_[0].size == kBlockBytes);
  active_ = mark.blocks;
  used_ = mark.used;
  if (frees_nothing) return;
  const auto spare = blocks_.begin() + static_cast<std::ptrdiff_t>(active_);
  blocks_.erase(std::remove_if(spare, blocks_.end(),
                               [](const Block& block) { return block.size > kBlockBytes; }),
                blocks_.end());
  blocks_.resize(std::min(blocks_.size(), active_ + (kSeparateBlocks ? 0 : kSpareBlocks)));
}

void Arena::next_block(std::size_t size) {
  if (active_ == blocks_.size() || blocks_[active_].size < size) {
    if (!kSeparateBlocks) size = std::max(size, kBlockBytes);
    blocks_.insert(blocks_.begin() + static_cast<std::ptrdiff_t>(active_),
                   Block{std::make_unique_for_overwrite<std::byte[]>(size), size});
  }
  ++active_;
  used_ = 0;
}

}  // namespace weir::engine
