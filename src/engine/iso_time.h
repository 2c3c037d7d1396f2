// Dates and times in the ISO forms that mean the same under every DateStyle:
//
//   2024-01-31[{ |T}23:59:59[.123456789][Z|{+|-}05[[:]30]]]
//
// Anything else gives nothing, as do a leap second, 24:00 and a tie in rounding to a microsecond.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "engine/no_postgres.h"

namespace weir::engine {

// The days from 2000-01-01.
std::optional<std::int32_t> read_iso_date(std::string_view text);

// Quick where a time has the same second, or the same offset, as the one before.
class IsoTimeReader {
 public:
  explicit IsoTimeReader(bool z_is_utc) : z_is_utc_(z_is_utc) {}

  // Returns whether it could. The methods below then describe that time. The text must outlive the
  // reader.
  bool read(std::string_view text);

  [[nodiscard]] std::int32_t day() const { return day_; }
  [[nodiscard]] std::int64_t microseconds() const {  // into that day
    return second_ * std::int64_t{1'000'000} + fraction_;
  }
  [[nodiscard]] bool has_offset() const { return !offset_text_.empty(); }
  [[nodiscard]] int offset() const { return offset_; }  // in seconds east of UTC

 private:
  bool read_day(std::string_view text);
  bool read_second(std::string_view text);
  bool read_offset(std::string_view rest);
  bool read_fraction(std::string_view text);

  bool z_is_utc_;
  const char* second_text_ = nullptr;  // that of the two below, if it had a time of day
  std::int32_t day_ = 0;
  int second_ = 0;
  int fraction_ = 0;
  std::string_view offset_text_;
  int offset_ = 0;
};

}  // namespace weir::engine
