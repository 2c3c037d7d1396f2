#include "engine/aggregates/numeric_state.h"

#include <boost/endian/conversion.hpp>
#include <cstdint>

#include "engine/bytes.h"

namespace weir::engine {
namespace {

constexpr std::uint16_t kBase = 10'000;
constexpr std::int32_t kNegative = 0x4000;

// For a number of digits, a weight or a scale: beyond those of any sum of squares of numerics.
constexpr std::int32_t kMost = 1 << 17;

template <typename Integer>
Integer next(ByteReader& in) {
  return boost::endian::big_to_native(in.fixed<Integer>());
}

}  // namespace

void check_numeric_state(std::string_view serial, int sums) {
  ByteReader in(serial);
  bool is_sound = next<std::int64_t>(in) >= 0;
  for (; sums > 0 && is_sound; --sums) {
    const auto digits = next<std::int32_t>(in);
    const auto weight = next<std::int32_t>(in);
    const auto sign = next<std::int32_t>(in);
    const auto scale = next<std::int32_t>(in);
    is_sound = digits >= 0 && digits <= kMost && weight >= -kMost && weight <= kMost &&
               (sign == 0 || sign == kNegative) && scale >= 0 && scale <= kMost;
    for (std::int32_t i = 0; i < digits && is_sound; ++i)
      is_sound = next<std::uint16_t>(in) < kBase;
  }
  if (!is_sound) throw CorruptData("a sum of numerics is out of range");
}

}  // namespace weir::engine
