// The rows of a log's segments. All of it raises.
//
// A writing transaction leaves one Commit in each stream that it wrote, under the number that it
// drew just before committing. Its events are one stored batch inside that row or, if they are
// more, Chunks that were spilled to the same segment before the number was known. Column 0 of a
// batch is each event's ordinal in its transaction, across streams; see StreamColumn for the rest.
//
// The sequencer then gives each transaction its place by writing Entries. They number a stream's
// events from 0 without a hole, and every position in a stream is such a number.
//
// A punctuation is no event. A Commit that has nothing else is placed by a mark: an Entry without
// events, which is numbered among the stream's marks. It is kept until every query has read it, and
// may then go before the events around it; the next Entry starts at its time in any case.
#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "catalog/progress.h"
#include "catalog/stream.h"
#include "pg/rows.h"

namespace weir::stream {

// About what a row costs on disk beside its batch, counted towards retention_size.
inline constexpr int64 kRowOverhead = 110;

// A transaction's place in the database's order: its tick, and its commit number.
using Place = std::pair<int64, int64>;
inline constexpr Place kLastPlace{PG_INT64_MAX, PG_INT64_MAX};

struct Punctuation {
  int64 after = 0;    // so many of its transaction's events
  int64 time = 0;     // in the terms of the time column
  int64 ordinal = 0;  // that of its transaction's next event, in any stream
};

struct Commit {
  int64 number = 0;
  int64 events = 0;
  int64 bytes = 0;
  int64 spill = 0;  // the key of its Chunks, or 0
  int segment = 0;
  Datum batch = 0;  // if there are none

  TimestampTz stamp = 0;  // just before the commit; engine::kNever if that came after a PREPARE
  int64 greatest = engine::kDawn;            // of its event times
  pg::Array<Punctuation> punctuations = {};  // in order, and rising
};

struct Chunk {
  int64 spill = 0;
  int64 first = 0;  // among the transaction's events in this stream
  int64 events = 0;
  Datum batch = 0;
};

// The Commits of one segment whose numbers lie in a range.
struct Run {
  catalog::NumberRange numbers;
  int segment = 0;
};

// When an Entry was placed, and the stream's time then.
struct Onset {
  int64 tick = 0;
  TimestampTz arrival = 0;
  engine::TimeFold fold;  // as it stands before the first event

  // As the Entry before left it, if the wall clock has moved an event time since.
  std::optional<engine::StreamClock> quiet = {};
};

struct Entry {
  int64 end = 0;  // the number after that of its last event; or after its own, for a mark
  int64 events = 0;
  int64 end_bytes = 0;  // the stream's bytes up to there
  Onset onset;
  pg::Array<Run> runs;

  [[nodiscard]] int64 begin() const { return end - events; }
};

// The statements that create a segment.
const char* segment_definition(const char* storage, int number);

void insert(catalog::Segment segment, const Commit& commit);
void insert(catalog::Segment segment, const Chunk& chunk);
void insert(catalog::Segment segment, const Entry& entry);

// Scans for pg::scan_in_order(), and the rows that they yield. A batch points into its row.
pg::OrderedScan scan_commits(catalog::Segment segment, catalog::NumberRange numbers, Snapshot at);
pg::OrderedScan scan_chunks(catalog::Segment segment, int64 spill, int64 first, Snapshot at);
pg::OrderedScan scan_entries(catalog::Segment segment, int64 after_event, Snapshot at);
pg::OrderedScan scan_marks(catalog::Segment segment, int64 first, Snapshot at);
Commit commit_in(pg::RowView row, int segment);
Chunk chunk_in(pg::RowView row);
Entry entry_in(pg::RowView row);

// Up to `limit` consecutive entries, from the one that holds `event`, which must exist.
pg::Array<Entry> read_entries(const catalog::Segments& segments, int64 event, int limit,
                              Snapshot at);

// Up to `limit` marks in their order, from the first that is left of those from `first` on.
pg::Array<Entry> read_marks(const catalog::Segments& segments, int64 first, int limit, Snapshot at);

// Calls `visit(Commit)`, segment by segment, on those visible that `tick` has not placed and whose
// numbers are at most `limit`.
template <typename Visit>
void each_unplaced(const catalog::Segments& segments, const catalog::Tick& tick, int64 limit,
                   Snapshot at, Visit visit) {
  for (int segment = 0; segment < catalog::kSegments; ++segment) {
    const auto scan = [&](catalog::NumberRange numbers) {
      pg::scan_in_order(scan_commits(segments[segment], numbers, at), [&](pg::RowView row) {
        visit(commit_in(row, segment));
        return true;
      });
    };
    for (const catalog::NumberRange& gap : tick.gaps) scan(gap);
    scan({tick.high + 1, limit});
  }
}

// What a stream holds under the active snapshot, counting committed events that have no place yet.
catalog::Head committed_head(Oid stream, const catalog::Segments& segments);

}  // namespace weir::stream
