// For connectors that write their positions.
#pragma once

#include <string>
#include <string_view>

#include "format/text.h"

namespace weir::connector {

// Of the positions of all connectors. A source is never given one of another version.
inline constexpr int kPositionVersion = 1;

// The start of a position's object, up to its next comma.
inline std::string position_head() { return "{\"version\": " + std::to_string(kPositionVersion); }

// A JSON string. `text` must be UTF-8 without a NUL.
inline std::string json_string(std::string_view text) {
  std::string result;
  format::append_json_string(text, result);
  return result;
}

}  // namespace weir::connector
