// Hash functions for words and for bytes.
#pragma once

#include <cstdint>
#include <string_view>

#ifndef XXH_INLINE_ALL
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#include "engine/batch.h"

namespace weir::engine {

// Stored checksums depend on this being XXH3.
inline std::uint64_t hash_bytes(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

// The high bits of the result are the well-mixed ones. A single multiplication would be faster, but
// crowds together the keys of some strides, and times are usually multiples of one.
inline std::uint64_t hash_word(Word word, std::uint64_t seed = 0) {
  const std::uint64_t product = (word ^ seed) * 0x9E3779B97F4A7C15U;
  return (product ^ (product >> 32U)) * 0xD6E8FEB86659FD93U;
}

}  // namespace weir::engine
