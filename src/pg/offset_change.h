// A time zone's offset from UTC at a moment, and its next change.
#pragma once

#include "pg/server.h"

extern "C" {
#include "pgtime.h"
}

namespace weir::pg {

// In seconds.
struct OffsetChange {
  int found = 0;  // 0 if there is no later change, and negative if the zone cannot tell
  long before = 0;
  long after = 0;
  pg_time_t at = 0;
};

inline OffsetChange next_offset_change(const pg_tz* zone, pg_time_t from) {
  OffsetChange change;
  int is_dst = 0;
  change.found = pg_next_dst_boundary(&from, &change.before, &is_dst, &change.at, &change.after,
                                      &is_dst, zone);
  return change;
}

}  // namespace weir::pg
