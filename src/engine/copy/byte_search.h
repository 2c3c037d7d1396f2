// Finds each place where a text has one of a few bytes, looking at many bytes at a time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine {

class ByteSearch {
 public:
  using Wanted = std::array<char, 5>;  // repeat one to want fewer
  using Place = std::uint32_t;

  // kFastest uses AVX2 if the processor has it.
  enum class Method : std::uint8_t { kFastest, kPortable };

  // The text is shorter than 4 GB.
  ByteSearch(std::string_view text, Wanted wanted, Method method = Method::kFastest);

  // The next place, or the text's size from then on.
  std::size_t next() { return taken_ < found_ || find_more() ? places_[taken_++] : text_.size(); }

  // The next places as far as they are known, which may be none. skip() passes over some of them.
  [[nodiscard]] std::span<const Place> ahead() const {
    return {places_.data() + taken_, found_ - taken_};
  }
  void skip(std::size_t count) { taken_ += count; }

 private:
  // So many bytes are searched at a time. They are few, since a caller may stop at any place.
  static constexpr std::size_t kStretch = 2048;
  static constexpr std::size_t kSlack = 64;

  bool find_more();

  std::string_view text_;
  Wanted wanted_;
  bool uses_avx2_;
  std::size_t searched_ = 0;
  std::size_t found_ = 0;
  std::size_t taken_ = 0;
  std::array<Place, kStretch + kSlack> places_;
};

}  // namespace weir::engine
