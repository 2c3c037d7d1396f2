// Decimal numbers as 128-bit integers, and their conversion from and to the server's numeric.
// That type's layout is private to the server, but it lies on disk and so does not change.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/bytes.h"

namespace weir::engine {

using Int128 = __int128;

// The number units / 10^scale, which is displayed with `scale` decimals.
struct ScaledInteger {
  static constexpr int kMaxInputScale = 38;

  Int128 units = 0;
  int scale = 0;

  bool operator==(const ScaledInteger&) const = default;
};

// Nothing for NaN, an infinity, a scale above kMaxInputScale, or too many digits.
std::optional<ScaledInteger> from_numeric(Word numeric);

// The same bytes as the server makes for that value and scale.
Word to_numeric(ScaledInteger value, Arena& arena);

// The sum at the greater of the two scales, or nothing if that is too large.
std::optional<ScaledInteger> add_scaled(ScaledInteger a, ScaledInteger b);

// The quotient with the scale and the rounding of numeric division. `divisor` is positive.
ScaledInteger divide_as_numeric(ScaledInteger dividend, std::int64_t divisor);

// As ByteWriter::signed_varint(), for 128 bits.
void save_int128(Int128 value, ByteWriter& out);
Int128 load_int128(ByteReader& in);

}  // namespace weir::engine
