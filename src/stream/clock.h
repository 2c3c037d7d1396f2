// Ties a stream's clock (engine/stream_clock.h) to its options, its time zone and its log. All of
// it raises.
#pragma once

#include "stream/log.h"

extern "C" {
#include "pgtime.h"
}

namespace weir::stream {

// Good for the life of the process.
struct Timekeeping {
  engine::ClockRules rules;
  pg_tz* zone = nullptr;  // of an event time that has none

  // Takes no lock.
  static Timekeeping of(Oid stream);

  [[nodiscard]] engine::Wall wall(TimestampTz time) const;

  // From the terms of the time column.
  [[nodiscard]] TimestampTz to_timestamptz(int64 time) const;

  // When to look again whether an alarm rings, if nothing is written; it may be engine::kNever.
  [[nodiscard]] TimestampTz wake_time(const engine::StreamClock& clock, engine::Alarm alarm,
                                      TimestampTz now) const;
};

// Counts a whole transaction. Its events are read only if the greatest time is one that does not
// count.
void count_commit(engine::TimeFold& fold, const Commit& commit, const catalog::Segments& segments,
                  int64 slot, Snapshot at);

// The stream's time under the active snapshot, counting what is committed and has no place yet.
engine::Time committed_time(Oid stream, const catalog::Segments& segments);

}  // namespace weir::stream
