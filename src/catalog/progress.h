// The rows that say how far streams and queries have got; schema.sql explains their columns. They
// are read under the active snapshot. After a schema-only restore they are missing, and a missing
// row means the same as a default-constructed one.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "catalog/stream.h"
#include "engine/stream_clock.h"

extern "C" {
#include "datatype/timestamp.h"
#include "storage/lockdefs.h"
}

namespace weir::catalog {

struct NumberRange {
  int64 first = 0;
  int64 last = 0;
};

// Written by the sequencer alone, as are the heads.
struct Tick {
  int64 number = 0;
  int64 high = 0;
  pg::Array<NumberRange> gaps;
  TimestampTz arrival = 0;
};
Tick read_tick();
void write_tick(const Tick& tick);

// A point in a stream, between transactions: so many events and marks lie before it.
struct Offset {
  int64 events = 0;
  int64 marks = 0;

  bool operator==(const Offset&) const = default;
  [[nodiscard]] bool reaches(Offset other) const {
    return events >= other.events && marks >= other.marks;
  }
};

struct Head {
  int64 events = 0;
  int64 bytes = 0;
  std::array<int64, kSegments> segment_ends = {};
  engine::StreamClock clock = {};
  int64 marks = 0;
  int64 first_mark = 0;

  [[nodiscard]] Offset end() const { return {events, marks}; }
};
Head read_head(Oid stream);
void write_head(Oid stream, const Head& head);

struct Tail {
  int64 events = 0;
  int64 bytes = 0;
  int64 reclaimed = 0;
  int segment = 0;
  int64 latest = engine::kDawn;
  int64 slot = 0;

  bool operator==(const Tail&) const = default;
};
Tail read_tail(Oid stream);
void write_tail(Oid stream, const Tail& tail);

// A tail is moved under an ExclusiveLock. A ShareLock keeps it in place for a query whose position
// is not yet visible to others.
bool lock_tail(Oid stream, LOCKMODE mode, bool wait);

struct Position {
  Oid query = InvalidOid;
  Oid stream = InvalidOid;
  Offset next = {};
  int64 events_in = 0;
  TimestampTz stepped_at = 0;
  engine::Time time = {};  // the greatest that the query has been told
  engine::Alarm alarm = {};
  int64 events_shed = 0;  // of `events_in`

  bool operator==(const Position&) const = default;

  // Counts the events up to there as read, unless it is further.
  void skip_to(Offset floor) {
    if (!floor.reaches(next)) return;
    events_in += floor.events - next.events;
    next = floor;
  }
};
// One for each stream of a query. Together they are one point in the database's order.
pg::Array<Position> read_positions(Oid query);
void write_positions(std::span<const Position> positions, bool dormant = false);

// A query's rows as they are stored. Those of a dormant one may lag; see runtime/steps/dormancy.h.
struct StoredPositions {
  pg::Array<Position> rows;
  bool is_dormant = false;

  // What read_positions() gives. Reads the floor, if that counts.
  [[nodiscard]] pg::Array<Position> current() const;
};
StoredPositions read_stored_positions(Oid query);
void write_floor(Oid stream, Offset floor);

// The slowest of a stream's dormant readers stands for them all.
pg::Array<Position> awake_readers_of(Oid stream);
std::optional<Position> dormant_readers_of(Oid stream);
pg::Array<Position> readers_of(Oid stream);
std::optional<Position> slowest_reader(Oid stream);
int count_other_readers(Oid stream, Oid query);

// Some of them may have been dropped since.
pg::Array<Oid> read_outputs(Oid query);
void write_outputs(Oid query, std::span<const Oid> streams);
pg::Array<Oid> queries_with_outputs();

struct Status {
  bool paused = false;
  bool seeded = false;
  const char* error_code = nullptr;  // set, and not paused: the query has failed
  const char* error_message = nullptr;
  const char* definition = nullptr;
};
Status read_status(Oid query);
void write_status(Oid query, const Status& status);

// Removes all the rows of a stream or a query.
void forget_progress(Oid relation);
void forget_positions(Oid query);
void forget_dead_letters(Oid query);

}  // namespace weir::catalog
