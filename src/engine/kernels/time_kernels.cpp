#include "engine/kernels/time_kernels.h"

#include <array>
#include <chrono>

#include "engine/scaled_integer.h"

namespace weir::engine {
namespace {

namespace chrono = std::chrono;
using std::int64_t;
using Date = chrono::year_month_day;
using Moment = std::optional<int64_t>;

// Days count from 2000-01-01, a Saturday.
constexpr chrono::sys_days kDayZero = chrono::year(2000) / 1 / 1;

int64_t day_of(int64_t time) { return floor_divide(time, kDay); }
int64_t day_of(Date date) { return (chrono::sys_days(date) - kDayZero).count(); }
Date date_of(int64_t day) { return kDayZero + chrono::days(day); }
int month_of(Date date) { return static_cast<int>(static_cast<unsigned>(date.month())); }

int64_t excess(int64_t value, int64_t step) { return value - floor_divide(value, step) * step; }
int64_t days_since_monday(int64_t day) { return excess(day + 5, 7); }
int64_t days_into_year(int64_t day) { return day - day_of(date_of(day).year() / 1 / 1); }

// An ISO week belongs to the year of its Thursday.
int64_t thursday_of(int64_t day) { return day - days_since_monday(day) + 3; }

int64_t first_day_of(TimeField unit, int64_t day) {
  if (unit == TimeField::kDay) return day;
  if (unit == TimeField::kWeek) return day - days_since_monday(day);
  if (unit == TimeField::kYear) return day - days_into_year(day);
  const Date date = date_of(day);
  const int month = month_of(date);
  return day_of(date.year() / (unit == TimeField::kMonth ? month : month - (month - 1) % 3) / 1);
}

// For a field of the date.
int64_t field_of_day(TimeField field, int64_t day) {
  switch (field) {
    case TimeField::kWeek:
      return days_into_year(thursday_of(day)) / 7 + 1;
    case TimeField::kMonth:
      return month_of(date_of(day));
    case TimeField::kQuarter:
      return (month_of(date_of(day)) + 2) / 3;
    case TimeField::kYear:
      return static_cast<int>(date_of(day).year());
    case TimeField::kDayOfWeek:
      return (days_since_monday(day) + 1) % 7;
    case TimeField::kIsoDayOfWeek:
      return days_since_monday(day) + 1;
    case TimeField::kDayOfYear:
      return days_into_year(day) + 1;
    case TimeField::kIsoYear:
      return static_cast<int>(date_of(thursday_of(day)).year());
    default:
      return static_cast<unsigned>(date_of(day).day());
  }
}

// In microseconds for the epoch, and for the seconds in whichever unit.
int64_t field_of(TimeField field, int64_t utc, int64_t local) {
  if (field == TimeField::kEpoch) return utc - kUnixEpoch;
  if (field <= TimeField::kSecond) return excess(local, kMinute);
  if (field == TimeField::kMinute) return excess(local, kHour) / kMinute;
  if (field == TimeField::kHour) return excess(local, kDay) / kHour;
  return field_of_day(field, day_of(local));
}

// A day that the month lacks becomes its last.
int64_t add_months(int64_t local, int64_t months) {
  const Date date = date_of(day_of(local)) + chrono::months(months);
  const Date kept = date.ok() ? date : Date(date.year() / date.month() / chrono::last);
  return day_of(kept) * kDay + excess(local, kDay);
}

bool is_moderate(CalendarInterval interval) {
  constexpr int64_t kMostYears = 300;
  const auto within = [](int64_t count, int64_t in_a_year) {
    return count > -kMostYears * in_a_year && count < kMostYears * in_a_year;
  };
  return within(interval.months, 12) && within(interval.days, 365) &&
         within(interval.microseconds, 365 * kDay);
}

// `compute(utc, local, clock, arena)` gives an Answer.
template <typename Compute>
UnaryKernel of_local_time(ZoneSource zone, Compute compute) {
  return [zone = std::move(zone), compute](const UnaryCall& call) {
    LocalClock clock(zone());
    call.answer([&](Word input) {
      const auto utc = static_cast<int64_t>(input);
      const Moment local = clock.local(utc);
      return local ? compute(utc, *local, clock, call.arena) : Answer::declined();
    });
  };
}

// Below a day, a time keeps its offset. The length is a constant, as dividing by one is quick.
template <int64_t kLength>
UnaryKernel truncate_to(ZoneSource zone) {
  return of_local_time(std::move(zone), [](int64_t utc, int64_t local, LocalClock&, Arena&) {
    return Answer{static_cast<Word>(utc - excess(local, kLength))};
  });
}

}  // namespace

std::optional<TimeField> time_field_named(std::string_view name) {
  constexpr std::array<std::string_view, 15> kNames{
      "microsecond", "millisecond", "second", "minute", "hour", "day",     "week", "month",
      "quarter",     "year",        "dow",    "isodow", "doy",  "isoyear", "epoch"};
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    const auto field = static_cast<TimeField>(i);
    const bool has_plural = field <= TimeField::kYear && field != TimeField::kQuarter;
    if (name == kNames[i] || (has_plural && name == std::string(kNames[i]) + 's')) return field;
  }
  return std::nullopt;
}

std::optional<int64_t> steady_length(TimeField field) {
  if (field <= TimeField::kSecond || field == TimeField::kEpoch) return std::nullopt;
  if (field == TimeField::kMinute) return kMinute;
  return field == TimeField::kHour ? kHour : kDay;
}

UnaryKernel date_trunc_kernel(TimeField unit, ZoneSource zone) {
  if (unit > TimeField::kYear) return {};
  if (unit == TimeField::kMicrosecond) return truncate_to<1>(std::move(zone));
  if (unit == TimeField::kMillisecond) return truncate_to<kSecond / 1000>(std::move(zone));
  if (unit == TimeField::kSecond) return truncate_to<kSecond>(std::move(zone));
  if (unit == TimeField::kMinute) return truncate_to<kMinute>(std::move(zone));
  if (unit == TimeField::kHour) return truncate_to<kHour>(std::move(zone));
  return of_local_time(std::move(zone), [=](int64_t, int64_t local, LocalClock& clock, Arena&) {
    return Answer::of(clock.utc(first_day_of(unit, day_of(local)) * kDay));
  });
}

UnaryKernel date_bin_kernel(CalendarInterval interval, int64_t origin) {
  if (interval.months != 0 || !is_moderate(interval)) return {};
  const int64_t stride = interval.days * kDay + interval.microseconds;
  constexpr int64_t kFarthest = 800'000 * kDay;  // beyond the year 1, which is a usual origin
  if (stride <= 0 || origin < -kFarthest || origin > kFarthest) return {};
  return [=](const UnaryCall& call) {
    int64_t start = origin;
    call.answer([&](Word input) {
      const auto time = static_cast<int64_t>(input);
      if (!TimeZone::covers(time)) return Answer::declined();
      if (time < start || time - start >= stride) start = time - excess(time - origin, stride);
      // Early releases of PostgreSQL 15 and 16 put such a time in the bin before.
      if (time == start && time < origin) return Answer::declined();
      return Answer{static_cast<Word>(start)};
    });
  };
}

UnaryKernel date_part_kernel(TimeField field, ZoneSource zone) {
  return of_local_time(std::move(zone), [=](int64_t utc, int64_t local, LocalClock&, Arena&) {
    const int64_t units = field_of(field, utc, local);
    // The server rounds a second's fraction first, and then the sum.
    const auto fraction = static_cast<double>(units % kSecond);
    const double whole = static_cast<double>(units) - fraction;
    auto value = static_cast<double>(units);
    if (field == TimeField::kEpoch) value /= 1e6;
    if (field == TimeField::kSecond) value = whole / 1e6 + fraction / 1e6;
    if (field == TimeField::kMillisecond) value = whole / 1e3 + fraction / 1e3;
    return Answer{std::bit_cast<Word>(value)};
  });
}

UnaryKernel extract_kernel(TimeField field, ZoneSource zone) {
  int scale = field == TimeField::kMillisecond ? 3 : 0;
  if (field == TimeField::kSecond || field == TimeField::kEpoch) scale = 6;
  return of_local_time(std::move(zone), [=](int64_t utc, int64_t local, LocalClock&, Arena& arena) {
    return Answer{to_numeric({field_of(field, utc, local), scale}, arena)};
  });
}

UnaryKernel add_interval_kernel(CalendarInterval interval, bool subtracts, ZoneSource zone) {
  if (!is_moderate(interval)) return {};
  if (subtracts) interval = {-interval.months, -interval.days, -interval.microseconds};

  // Months and then days move the local time, and each gives an instant of its own.
  return of_local_time(std::move(zone), [=](int64_t utc, int64_t local, LocalClock& clock, Arena&) {
    Moment time = utc;
    if (interval.months != 0) time = clock.utc(add_months(local, interval.months));
    if (interval.days != 0 && time) {
      const Moment shown = clock.local(*time);
      time = shown ? clock.utc(*shown + interval.days * kDay) : std::nullopt;
    }
    return time ? Answer{static_cast<Word>(*time + interval.microseconds)} : Answer::declined();
  });
}

UnaryKernel local_date_kernel(ZoneSource zone) {
  return of_local_time(std::move(zone), [](int64_t, int64_t local, LocalClock&, Arena&) {
    return Answer{static_cast<Word>(day_of(local))};
  });
}

UnaryKernel local_time_kernel(ZoneSource zone) {
  return of_local_time(std::move(zone), [](int64_t, int64_t local, LocalClock&, Arena&) {
    return Answer{static_cast<Word>(local)};
  });
}

UnaryKernel utc_time_kernel(ZoneSource zone) {
  return [zone = std::move(zone)](const UnaryCall& call) {
    LocalClock clock(zone());
    call.answer([&](Word input) {
      const auto local = static_cast<int64_t>(input);
      return TimeZone::covers(local) ? Answer::of(clock.utc(local)) : Answer::declined();
    });
  };
}

}  // namespace weir::engine
