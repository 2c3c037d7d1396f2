// Kernels for the functions of a timestamp, with or without a time zone.
#pragma once

#include <string_view>

#include "engine/kernels/time_zone.h"
#include "engine/kernels/unary_kernel.h"

namespace weir::engine {

// Asked once for each batch.
using ZoneSource = std::function<const TimeZone&()>;

enum class TimeField : std::uint8_t {
  // These are also units.
  kMicrosecond,
  kMillisecond,
  kSecond,
  kMinute,
  kHour,
  kDay,
  kWeek,
  kMonth,
  kQuarter,
  kYear,
  // These are not.
  kDayOfWeek,
  kIsoDayOfWeek,
  kDayOfYear,
  kIsoYear,
  kEpoch,
};

// For the usual spellings, in lower case.
std::optional<TimeField> time_field_named(std::string_view name);

// A length that divides a day, such that the field changes only at its multiples in local time.
// Nothing if that is less than a second.
std::optional<std::int64_t> steady_length(TimeField field);

UnaryKernel date_trunc_kernel(TimeField unit, ZoneSource zone);
UnaryKernel date_part_kernel(TimeField field, ZoneSource zone);  // a double
UnaryKernel extract_kernel(TimeField field, ZoneSource zone);    // a numeric

struct CalendarInterval {
  std::int64_t months = 0;
  std::int64_t days = 0;
  std::int64_t microseconds = 0;
};
UnaryKernel date_bin_kernel(CalendarInterval interval, std::int64_t origin);
UnaryKernel add_interval_kernel(CalendarInterval interval, bool subtracts, ZoneSource zone);

// Casts, and AT TIME ZONE.
UnaryKernel local_date_kernel(ZoneSource zone);
UnaryKernel local_time_kernel(ZoneSource zone);
UnaryKernel utc_time_kernel(ZoneSource zone);

}  // namespace weir::engine
