// The varints of bytes.h, for memory that is known to be large enough.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/no_postgres.h"

namespace weir::engine {

inline constexpr std::size_t kLongestVarint = 10;

// Returns the end of what it has written.
inline char* put_varint(char* out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) *out++ = static_cast<char>(value | 0x80U);
  *out++ = static_cast<char>(value);
  return out;
}

}  // namespace weir::engine
