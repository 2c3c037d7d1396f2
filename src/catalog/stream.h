// The definition of a stream: a foreign table of the wrapper "weir", and the segments of its log.
#pragma once

#include <array>
#include <optional>

#include "pg/memory.h"
#include "pg/value_type.h"

namespace weir::catalog {

// A log is a few tables, filled in turn, so that old events go by truncation.
inline constexpr int kSegments = 4;

struct StreamOptions {
  const char* event_time = nullptr;
  int64 lateness = 0;  // this and the next three in microseconds
  std::optional<int64> idle_timeout;
  std::optional<int64> max_ahead;
  std::optional<int64> retention;
  std::optional<int64> retention_size;
  std::optional<int64> max_backlog;

  const char* storage = nullptr;
  const char* dropped_slots = nullptr;  // numbers, with commas between; see StreamColumn
  int64 time_slot = 0;                  // that of the event time, to be had without a lock
  const char* time_zone = nullptr;      // set if the event time is a timestamp without one
};

StreamOptions read_stream_options(const List* options);

// The value, as text, that a column has in the events from before it was added.
const char* read_column_options(const List* options);

struct StreamColumn {
  AttrNumber number = 0;

  // Its place in a stored batch. A dump closes up the numbers of dropped columns, so slots are
  // counted apart: the columns take them in order from 1, passing over the dropped slots.
  int slot = 0;
  pg::ValueType type;
};

struct Segment {
  Oid table = InvalidOid;
  Oid index = InvalidOid;
};
using Segments = std::array<Segment, kSegments>;

bool is_stream(Oid relation);
bool is_stream_server(const char* server);
List* all_streams();

StreamOptions stream_options(Oid stream);

// Not from the server's cache, which learns of a commit only after the worker has been woken.
StreamOptions latest_stream_options(Oid stream);

pg::Array<StreamColumn> stream_columns(Relation stream, const StreamOptions& options);
Segment stream_segment(const StreamOptions& options, int number);
Segments stream_segments(const StreamOptions& options);

// What a column reads as in events that were stored without it.
NullableDatum missing_value(Oid stream, const StreamColumn& column);

// These write to the system catalog directly, and check no privilege.
void set_stream_option(Oid stream, const char* name, const char* value);
void set_missing_value(Oid stream, const StreamColumn& column, Datum value);

}  // namespace weir::catalog
