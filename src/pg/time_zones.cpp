#include "pg/time_zones.h"

#include <map>

#include "pg/error.h"
#include "pg/offset_change.h"

extern "C" {
#include "catalog/pg_type.h"
#include "pgtime.h"
}

namespace weir::pg {
namespace {

using engine::kSecond;
using engine::kUnixEpoch;
using engine::TimeZone;

// None if the server's two ways of finding an offset disagree, or one is as large as a day.
std::vector<TimeZone::Period> periods_of(const pg_tz* zone) {
  std::vector<TimeZone::Period> periods;
  for (int64 begin = TimeZone::kBegin; begin < TimeZone::kEnd; begin = periods.back().end) {
    const pg_time_t start = (begin - kUnixEpoch) / kSecond;
    const auto [found, offset, next_offset, change] = next_offset_change(zone, start);
    const int64 end =
        found > 0 ? std::min(change * kSecond + kUnixEpoch, TimeZone::kEnd) : TimeZone::kEnd;
    if (found < 0 || end <= begin || std::abs(offset) * kSecond >= engine::kDay) return {};
    for (const pg_time_t time : {start, (end - kUnixEpoch) / kSecond - 1}) {
      const pg_tm* shown = pg_localtime(&time, zone);
      if (shown == nullptr || shown->tm_gmtoff != offset) return {};
    }
    periods.push_back({end, offset * kSecond});
  }
  return periods;
}

// The server keeps a zone for the life of the process.
const TimeZone& translated(const pg_tz* zone) {
  static std::map<const pg_tz*, TimeZone> known;
  const auto found = known.find(zone);
  return (found != known.end() ? found : known.emplace(zone, periods_of(zone)).first)->second;
}

// Since PostgreSQL 18 the session's zone has the first word on abbreviations, and a rule such as
// 'UTC+3' gives that one a meaning of its own.
const TimeZone& abbreviated_utc() {
  static const TimeZone unknown(std::vector<TimeZone::Period>{});
  const std::string_view session = pg_get_timezone_name(session_timezone);
  const bool is_rule = session.find_first_of("0123456789") != session.npos;
  return is_rule && session.find("UTC") != session.npos ? unknown : TimeZone::utc();
}

}  // namespace

engine::ZoneSource zone_of_type(Oid type) {
  if (type != TIMESTAMPTZOID) return TimeZone::utc;
  return []() -> const TimeZone& { return translated(session_timezone); };
}

engine::ZoneSource zone_named(const std::string& name) {
  if (name == "UTC" || name == "utc") return abbreviated_utc;
  if (name.find('/') == std::string::npos) return {};
  pg_tz* zone = call([&] { return pg_tzset(name.c_str()); });
  if (zone == nullptr || !pg_tz_acceptable(zone)) return {};  // as one with leap seconds is not
  return [zone]() -> const TimeZone& { return translated(zone); };
}

}  // namespace weir::pg
