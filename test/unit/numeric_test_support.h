// Numerics for tests, built from decimal text by string operations alone, so that they share no
// arithmetic with the code under test.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/value_bytes.h"

namespace weir::engine {

// The payload that the server makes for "NaN" or for text such as "-12.340".
inline std::string numeric_payload(std::string_view text) {
  if (text == "NaN") return {"\x00\xC0", 2};
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const std::size_t point = text.find('.');
  std::string whole(text.substr(0, point));
  std::string fraction(point == std::string_view::npos ? "" : text.substr(point + 1));
  const auto scale = static_cast<int>(fraction.size());
  while (whole.size() % 4 != 0) whole.insert(0, "0");
  while (fraction.size() % 4 != 0) fraction += '0';

  std::vector<std::uint16_t> words;
  int weight = static_cast<int>(whole.size()) / 4 - 1;
  const std::string decimals = whole + fraction;
  for (std::size_t i = 0; i < decimals.size(); i += 4) {
    const int digit = std::stoi(decimals.substr(i, 4));
    if (digit == 0 && words.empty()) {
      --weight;
    } else {
      words.push_back(digit);
    }
  }
  while (!words.empty() && words.back() == 0) words.pop_back();
  if (words.empty()) weight = 0;

  if (scale < 64 && weight >= -64 && weight < 64) {
    words.insert(words.begin(), 0x8000 | (negative ? 0x2000 : 0) | scale << 7 | (weight & 0x7F));
  } else {
    words.insert(words.begin(), weight);
    words.insert(words.begin(), (negative ? 0x4000 : 0) | scale);
  }
  return {reinterpret_cast<const char*>(words.data()), 2 * words.size()};
}

inline Word numeric_from_text(std::string_view text, Arena& arena) {
  return value_from_bytes({Layout::Kind::kVarlena}, numeric_payload(text), arena);
}

}  // namespace weir::engine
