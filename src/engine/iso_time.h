// Dates and times in the ISO forms that mean the same under every DateStyle:
//
//   2024-01-31[{ |T}23:59:59[.123456789][Z|{+|-}05[[:]30]]]
//
// Anything else gives nothing, as do a leap second, 24:00 and a tie in rounding to a microsecond.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine {

// The days from 2000-01-01.
std::optional<std::int32_t> read_iso_date(std::string_view text);

struct IsoTime {
  std::int32_t day = 0;
  std::int64_t microseconds = 0;  // into that day
  std::optional<int> offset;      // in seconds east of UTC
};

// Quick where a time has the same second as the one before.
class IsoTimeReader {
 public:
  explicit IsoTimeReader(bool z_is_utc) : z_is_utc_(z_is_utc) {}
  std::optional<IsoTime> read(std::string_view text);

 private:
  bool read_second(std::string_view text);

  bool z_is_utc_;
  std::array<char, sizeof "2024-01-31 23:59:59" - 1> known_{};  // the text of the two below
  std::optional<std::int32_t> day_;
  int second_ = 0;
};

}  // namespace weir::engine
