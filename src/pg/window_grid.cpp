// Bounds are worked out in 128 bits, so that the neighbours of a valid window need not be valid.
#include "pg/window_grid.h"

#include <algorithm>

#include "engine/time.h"
#include "pg/compat.h"
#include "pg/offset_change.h"

extern "C" {
#include "utils/datetime.h"
}

namespace weir::pg {
namespace {

using engine::floor_divide;
using engine::kUnixEpoch;

constexpr int64 kMostWindowsOfEvent = 10'000;
constexpr int64 kMostYears = 10'000;

// The calendar repeats after 400 years.
constexpr int64 kCycleMonths = 400 * MONTHS_PER_YEAR;
constexpr int64 kCycleDays = 146'097;
constexpr int64 kAverageMonth = kCycleDays * USECS_PER_DAY / kCycleMonths;

int64 floor_remainder(int128 value, int64 divisor) {
  return static_cast<int64>(value - floor_divide<int128>(value, divisor) * divisor);
}

// Days and months are both counted from January 2000.
int64 first_day_of(int64 month) {
  const int in_cycle = static_cast<int>(floor_remainder(month, kCycleMonths));
  return floor_divide(month, kCycleMonths) * kCycleDays - POSTGRES_EPOCH_JDATE +
         date2j(2000 + in_cycle / MONTHS_PER_YEAR, in_cycle % MONTHS_PER_YEAR + 1, 1);
}

int64 month_of(int64 day) {
  int year = 0;
  int month = 0;
  int day_of_month = 0;
  j2date(static_cast<int>(floor_remainder(day, kCycleDays)) + POSTGRES_EPOCH_JDATE, &year, &month,
         &day_of_month);
  return floor_divide(day, kCycleDays) * kCycleMonths + (year - 2000) * MONTHS_PER_YEAR + month - 1;
}

// A day that the month lacks becomes its last.
int128 add_months(int128 time, int64 months) {
  const auto day = static_cast<int64>(floor_divide<int128>(time, USECS_PER_DAY));
  const int64 month = month_of(day);
  const int64 moved = std::min(first_day_of(month + months) + day - first_day_of(month),
                               first_day_of(month + months + 1) - 1);
  return time + int128{moved - day} * USECS_PER_DAY;
}

// A zone's offset from UTC at some time, and when it next changes.
struct Period {
  int64 offset;
  bool ends;
  int128 end;
};

Period period_at(int128 time, const pg_tz* zone) {
  const auto seconds =
      static_cast<pg_time_t>(floor_divide<int128>(time - kUnixEpoch, USECS_PER_SEC));
  const auto [found, before, after, change] = next_offset_change(zone, seconds);
  if (found < 0) {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("timestamp out of range"));
  }
  return {before * USECS_PER_SEC, found != 0, int128{change} * USECS_PER_SEC + kUnixEpoch};
}

// The first instant at which the zone's clock shows `local` or later.
int128 first_reaching(int128 local, const pg_tz* zone) {
  if (zone == nullptr) return local;
  constexpr int64 kBeyondAnyOffset = 8 * USECS_PER_DAY;
  for (int128 from = local - kBeyondAnyOffset;;) {
    const Period period = period_at(from, zone);
    const int128 instant = std::max(from, local - period.offset);
    if (!period.ends || instant < period.end) return instant;
    from = period.end;
  }
}

pg_tz* find_zone(const char* name) {
  pg_tz* zone = pg_tzset(name);
  if (zone == nullptr || !pg_tz_acceptable(zone)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("time zone \"%s\" not recognized", name),
            errhint("Use a name from pg_timezone_names, such as 'Europe/Paris'."));
  }
  return zone;
}

int64 checked_bound(int128 bound) {
  if (!IS_VALID_TIMESTAMP(bound)) {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
            errmsg("a window's start or end is out of range for a timestamp"));
  }
  return static_cast<int64>(bound);
}

void check_hop(WindowLength slide, WindowLength size) {
  // Otherwise a later window could end earlier, as the last days of a month fall together.
  if (size.months != 0 && slide.microseconds % USECS_PER_DAY != 0) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the slide of hop() must be whole days or months if its size is in months"),
            errhint("Give the size in days, such as '30 days'."));
  }
  if (size.roughly() > int128{slide.roughly()} * kMostWindowsOfEvent) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("hop() would put each event in more than %d windows",
                   static_cast<int>(kMostWindowsOfEvent)),
            errhint("Use a longer slide or a shorter size. For the latest window alone, use "
                    "sliding()."));
  }
}

}  // namespace

WindowLength WindowLength::of(const Interval* interval, const char* window, const char* argument) {
  const auto require = [&](bool holds, int sqlstate, const char* rule, const char* hint) {
    if (holds) return;
    ereport(ERROR, errcode(sqlstate), errmsg("the %s of %s() must %s", argument, window, rule),
            errhint("%s", hint));
  };
  constexpr int kInvalid = ERRCODE_INVALID_PARAMETER_VALUE;
  constexpr const char* kExample = "Give an interval such as '5 minutes'.";
  require(interval != nullptr, ERRCODE_NULL_VALUE_NOT_ALLOWED, "not be null", kExample);
  require(!is_infinite_interval(*interval), kInvalid, "be finite", kExample);
  const auto [time, days, months] = *interval;
  require(time > 0 || days > 0 || months > 0, kInvalid, "be greater than zero", kExample);
  require(time >= 0 && days >= 0 && months >= 0, kInvalid, "not have a negative part",
          "Write '23 hours' for '1 day -1 hour'.");
  require(months == 0 || (days == 0 && time == 0), kInvalid, "not mix months with days or time",
          "Months differ in length. Use whole months, or days and time alone.");
  const int128 microseconds = int128{days} * USECS_PER_DAY + time;
  require(
      microseconds + int128{months} * kAverageMonth <= kMostYears * MONTHS_PER_YEAR * kAverageMonth,
      kInvalid, "not be more than 10000 years", kExample);
  return {months, static_cast<int64>(microseconds)};
}

int64 WindowLength::roughly() const { return months * kAverageMonth + microseconds; }

void check_window_time(int64 time) {
  if (!IS_VALID_TIMESTAMP(time)) {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
            errmsg("an infinite time is in no window"),
            errhint("Leave such rows out with isfinite()."));
  }
}

WindowGrid::WindowGrid(const Definition& definition)
    : slide_(definition.slide), size_(definition.size), origin_(kUnixEpoch) {
  check_hop(slide_, size_);
  if (definition.timezone != nullptr) {
    if (definition.naive) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("a window over timestamp without time zone cannot have a timezone"),
              errhint("Leave timezone out, or convert the time with AT TIME ZONE."));
    }
    zone_ = find_zone(definition.timezone);
  }
  if (definition.origin) {
    if (!IS_VALID_TIMESTAMP(*definition.origin)) {
      ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
              errmsg("the origin of a window must be finite"),
              errhint("Give a time at which some window starts, or leave origin out."));
    }
    origin_ = *definition.origin;
    if (zone_ != nullptr) origin_ += period_at(origin_, zone_).offset;
  }
  if (slide_.months == 0) origin_ = floor_remainder(origin_, slide_.microseconds);
}

bool WindowGrid::follows_local_clock() const {
  return zone_ == nullptr || slide_.roughly() > USECS_PER_HOUR;
}

int128 WindowGrid::local_start(int64 index) const {
  if (slide_.months != 0) return add_months(origin_, index * slide_.months);
  return origin_ + int128{index} * slide_.microseconds;
}

int128 WindowGrid::unchecked_start(int64 index) const {
  if (follows_local_clock()) return first_reaching(local_start(index), zone_);
  // Each slide's worth of UTC has one start, where the local clock is on the grid.
  const int128 from = int128{index} * slide_.microseconds;
  return from + floor_remainder(origin_ - period_at(from, zone_).offset, slide_.microseconds);
}

int128 WindowGrid::unchecked_end(int64 index) const {
  if (!follows_local_clock()) {
    return unchecked_start(index + size_.microseconds / slide_.microseconds) +
           size_.microseconds % slide_.microseconds;
  }
  if (size_.months == 0) return first_reaching(local_start(index) + size_.microseconds, zone_);
  // From the origin where possible, as the start may have lost days to a short month.
  return first_reaching(slide_.months != 0
                            ? add_months(origin_, index * slide_.months + size_.months)
                            : add_months(local_start(index), size_.months),
                        zone_);
}

int64 WindowGrid::index_near(int128 time) const {
  if (zone_ != nullptr && follows_local_clock()) time += period_at(time, zone_).offset;
  return static_cast<int64>(floor_divide<int128>(time - origin_, slide_.roughly()));
}

int64 WindowGrid::last_holding(int64 time) const {
  check_window_time(time);
  int64 index = index_near(time);
  while (unchecked_start(index) > time) --index;
  while (unchecked_start(index + 1) <= time) ++index;
  return index;
}

int64 WindowGrid::first_ending_after(int64 time) const {
  check_window_time(time);
  int64 index = index_near(int128{time} - size_.roughly()) + 1;
  while (unchecked_end(index) <= time) ++index;
  while (unchecked_end(index - 1) > time) --index;
  return index;
}

int64 WindowGrid::start(int64 index) const { return checked_bound(unchecked_start(index)); }

int64 WindowGrid::end(int64 index) const { return checked_bound(unchecked_end(index)); }

std::optional<WindowGrid::Uniform> WindowGrid::uniform() const {
  if (zone_ != nullptr || slide_.months != 0 || size_.months != 0) return std::nullopt;
  const int64 reach = std::max(slide_.microseconds, size_.microseconds);
  return Uniform{.origin = origin_,
                 .slide = slide_.microseconds,
                 .size = size_.microseconds,
                 .earliest = MIN_TIMESTAMP + reach,
                 .latest = END_TIMESTAMP - 1 - reach};
}

}  // namespace weir::pg
