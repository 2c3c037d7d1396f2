// Scratch memory for the columns of a batch: a bump allocator that is rewound, never freed piece by
// piece.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

#include "engine/no_postgres.h"

namespace weir::engine {

class Arena {
 public:
  struct Mark {
    std::size_t blocks = 0;
    std::size_t used = 0;
  };

  // Uninitialized, and aligned to 16 bytes.
  template <typename T>
  T* allocate(std::size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
    return static_cast<T*>(allocate_bytes(count * sizeof(T)));
  }

  template <typename T>
  T* filled(std::size_t count, T value) {
    T* array = allocate<T>(count);
    std::fill_n(array, count, value);
    return array;
  }

  // rewind() gives up all that was allocated since mark().
  [[nodiscard]] Mark mark() const { return {active_, used_}; }
  void rewind(Mark mark);
  void reset() { rewind({}); }

 private:
  static constexpr std::size_t kAlignment = 16;
  static constexpr std::size_t kBlockBytes = std::size_t{256} << 10U;
  static constexpr std::size_t kSpareBlocks = 16;

  struct Block {
    std::unique_ptr<std::byte[]> bytes;
    std::size_t size = 0;
  };

  void* allocate_bytes(std::size_t size) {
    size = (size + kAlignment - 1) & ~(kAlignment - 1);
    if (active_ == 0 || size > blocks_[active_ - 1].size - used_) next_block(size);
    void* start = blocks_[active_ - 1].bytes.get() + used_;
    used_ += size;
    return start;
  }
  void next_block(std::size_t size);

  std::vector<Block> blocks_;
  std::size_t active_ = 0;  // blocks in use; the rest are spare
  std::size_t used_ = 0;    // bytes taken from the last block in use
};

}  // namespace weir::engine
