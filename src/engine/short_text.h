// Texts of a few bytes, handled with loads that overlap as needed. A loop over their bytes would
// end in a mispredicted branch, and a call would cost more than the work. No byte outside them is
// read.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine {

// As bytes.copy().
inline void copy_bytes(std::string_view bytes, char* place) {
  const std::size_t size = bytes.size();
  if (size < 4 || size > 16) {
    bytes.copy(place, size);
    return;
  }
  const std::size_t step = size / 8 * 4;
  for (const std::size_t offset : {std::size_t{0}, step, size - 4 - step, size - 4})
    std::memcpy(place + offset, bytes.data() + offset, 4);
}

inline constexpr std::uint64_t kNotDigits = ~std::uint64_t{0};

// The number that one to eight decimal digits spell, or kNotDigits.
inline std::uint64_t read_few_digits(std::string_view text) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  const std::size_t size = text.size();
  const auto one = [&](std::size_t offset) {
    return std::uint64_t{static_cast<std::uint8_t>(text[offset])} << (8 * offset);
  };
  const auto four = [&](std::size_t offset) {
    std::uint32_t part = 0;
    std::memcpy(&part, text.data() + offset, sizeof part);
    return std::uint64_t{part} << (8 * offset);
  };
  const std::uint64_t bytes =
      size >= 4 ? four(0) | four(size - 4) : one(0) | one(size / 2) | one(size - 1);

  // Eight digits with zeros in front, the first lowest. Neighbours are then joined three times.
  std::uint64_t digits = (bytes ^ ('0' * kOnes)) << (64 - 8 * size);
  if (((digits | (digits + (0x80 - 10) * kOnes)) & (0x80 * kOnes)) != 0) return kNotDigits;
  digits = (digits * 10 + (digits >> 8U)) & 0x00FF00FF00FF00FF;
  digits = (digits * 100 + (digits >> 16U)) & 0x0000FFFF0000FFFF;
  return (digits * 10'000 + (digits >> 32U)) & 0xFFFFFFFF;
}

// The same for any text. One that is empty or has more than 19 digits gives kNotDigits.
inline std::uint64_t read_digits(std::string_view text) {
  if (text.empty() || text.size() > 19) return kNotDigits;
  if (text.size() <= 8) return read_few_digits(text);
  std::size_t done = (text.size() - 1) % 8 + 1;
  std::uint64_t number = read_few_digits({text.data(), done});
  for (; done < text.size() && number != kNotDigits; done += 8) {
    const std::uint64_t more = read_few_digits({text.data() + done, 8});
    number = more == kNotDigits ? kNotDigits : number * 100'000'000 + more;
  }
  return number;
}

}  // namespace weir::engine
