#include "stream/clock.h"

#include "engine/batch_decoder.h"
#include "pg/offset_change.h"

extern "C" {
#include "utils/datetime.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
}

namespace weir::stream {
namespace {

struct Offset {
  int64 microseconds = 0;
  TimestampTz until = engine::kNever;
};

Offset offset_at(const pg_tz* zone, TimestampTz time) {
  if (zone == nullptr || TIMESTAMP_NOT_FINITE(time)) return {};
  const pg_time_t second = timestamptz_to_time_t(engine::floor_time(time, USECS_PER_SEC));
  const auto [found, before, after, change] = pg::next_offset_change(zone, second);
  if (found < 0) {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("timestamp out of range"));
  }
  return {before * USECS_PER_SEC,
          found == 0 ? engine::kNever : engine::add_time(time, (change - second) * USECS_PER_SEC)};
}

int64 greatest_in(Datum batch, int64 slot, const engine::TimeFold& fold) {
  const std::string_view bytes = pg::bytes_of(batch);
  const int64 greatest = pg::entry([&] {
    engine::Arena arena;
    const engine::BatchDecoder decoder(bytes);
    return fold.greatest({decoder.decode(slot, {}, arena).values, decoder.rows()});
  });
  // A transaction may be larger than memory.
  if (VARATT_IS_EXTERNAL(DatumGetPointer(batch))) pfree(const_cast<char*>(bytes.data()) - VARHDRSZ);
  return greatest;
}

}  // namespace

Timekeeping Timekeeping::of(Oid stream) {
  const catalog::StreamOptions options = catalog::latest_stream_options(stream);
  return {{options.time_slot, options.lateness, options.idle_timeout.value_or(engine::kNever),
           options.max_ahead.value_or(engine::kNever)},
          options.time_zone == nullptr ? nullptr : pg_tzset(options.time_zone)};
}

engine::Wall Timekeeping::wall(TimestampTz time) const {
  return {time, offset_at(zone, time).microseconds};
}

TimestampTz Timekeeping::to_timestamptz(int64 time) const {
  pg_tm fields{};
  fsec_t fraction = 0;
  if (zone != nullptr && IS_VALID_TIMESTAMP(time) &&
      timestamp2tm(time, nullptr, &fields, &fraction, nullptr, nullptr) == 0) {
    time += DetermineTimeZoneOffset(&fields, zone) * USECS_PER_SEC;
  }
  if (IS_VALID_TIMESTAMP(time)) return time;
  return time < 0 ? DT_NOBEGIN : DT_NOEND;
}

TimestampTz Timekeeping::wake_time(const engine::StreamClock& clock, engine::Alarm alarm,
                                   TimestampTz now) const {
  const Offset offset = offset_at(zone, now);
  const TimestampTz time = clock.wall_time_of(alarm, offset.microseconds);
  return time == engine::kNever ? time : std::min(time, offset.until);
}

void count_commit(engine::TimeFold& fold, const Commit& commit, const catalog::Segments& segments,
                  int64 slot, Snapshot at) {
  if (!commit.punctuations.empty()) fold.punctuate(commit.punctuations.back().time);
  if (commit.greatest <= fold.limit) return fold.count(commit.greatest);
  const catalog::Segment segment = segments[commit.segment];
  pg::scan_in_order(commit.spill != 0 ? scan_chunks(segment, commit.spill, 0, at)
                                      : scan_commits(segment, {commit.number, commit.number}, at),
                    [&](pg::RowView row) {
                      fold.count(greatest_in(chunk_in(row).batch, slot, fold));
                      return true;
                    });
}

engine::Time committed_time(Oid stream, const catalog::Segments& segments) {
  const Timekeeping keeping = Timekeeping::of(stream);
  const engine::Wall now = keeping.wall(GetCurrentTimestamp());
  engine::StreamClock clock = catalog::read_head(stream).clock;
  clock.change_rules(keeping.rules, {});
  each_unplaced(segments, catalog::read_tick(), PG_INT64_MAX, GetActiveSnapshot(),
                [&](const Commit& commit) {
                  clock.wake(std::min(commit.stamp, now.time));
                  engine::TimeFold fold = clock.fold_at(now);
                  count_commit(fold, commit, segments, clock.rules.slot, GetActiveSnapshot());
                  clock.time = fold.time;
                });
  return clock.at(now);
}

}  // namespace weir::stream
