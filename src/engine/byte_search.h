// Finds each place where a text has one of a few bytes, looking at many bytes at a time.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine {

class ByteSearch {
 public:
  using Wanted = std::array<char, 5>;  // repeat one to want fewer

  // kFastest uses AVX2 if the processor has it.
  enum class Method : std::uint8_t { kFastest, kPortable };

  ByteSearch(std::string_view text, Wanted wanted, Method method = Method::kFastest);

  // The next place, or the text's size from then on.
  std::size_t next() {
    while (pending_ == 0) {
      block_ += kBlock;
      if (block_ >= marked_ && !mark_more()) return text_.size();
      pending_ = marks_[block_ / kBlock % marks_.size()];
    }
    const std::size_t place = block_ + std::countr_zero(pending_);
    pending_ &= pending_ - 1;
    return place;
  }

  static constexpr std::size_t kBlock = 64;

 private:
  bool mark_more();

  std::string_view text_;
  Wanted wanted_;
  void (*mark_)(const char* blocks, std::size_t count, Wanted wanted, std::uint64_t* marks);

  // A bit for each byte of some blocks. They are few, since a caller may stop at any place.
  std::array<std::uint64_t, 16> marks_{};
  std::size_t marked_ = 0;
  std::size_t block_ = -kBlock;  // where the block in hand starts
  std::uint64_t pending_ = 0;    // its places that are yet to be returned
};

}  // namespace weir::engine
