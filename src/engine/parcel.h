// Lays out arrays and columns in memory that another process maps at another address. The pointers
// that it writes and returns are good there, so the reader uses all of it where it lies.
#pragma once

#include <algorithm>
#include <span>
#include <stdexcept>

#include "engine/batch.h"

namespace weir::engine {

class Parcel {
 public:
  // What was put in before this is thrown stays good.
  struct Full : std::runtime_error {
    Full() : std::runtime_error("a parcel is full") {}
  };

  // Both addresses are aligned to 8 bytes.
  Parcel(std::span<std::byte> here, Word there) : here_(here), there_(there) {}

  template <typename T>
  std::span<const T> put(std::span<const T> items) {
    T* copy = allocate<T>(items.size());
    std::ranges::copy(items, copy);
    return {as_seen(copy), items.size()};
  }

  // The selected rows of a column of this length, with any dictionary that is no longer than they.
  Column put(const Column& column, Layout layout, Selection rows, Row length);

 private:
  template <typename T>
  T* allocate(std::size_t count) {
    static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= sizeof(Word));
    const std::size_t bytes = (count * sizeof(T) + sizeof(Word) - 1) & ~(sizeof(Word) - 1);
    if (bytes > here_.size() - used_) throw Full();
    used_ += bytes;
    return reinterpret_cast<T*>(here_.data() + used_ - bytes);
  }

  template <typename T>
  [[nodiscard]] const T* as_seen(const T* place) const {
    return std::bit_cast<const T*>(to_word(place) - to_word(here_.data()) + there_);
  }

  template <typename T>
  T* zeros(std::size_t count);
  Word put_value(Word value, Layout layout);

  std::span<std::byte> here_;
  Word there_;
  std::size_t used_ = 0;
};

}  // namespace weir::engine
