#include "stream/log.h"

#include <algorithm>

#include "catalog/schema.h"
#include "engine/bytes.h"
#include "engine/seal.h"

extern "C" {
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace weir::stream {
namespace {

enum Column {
  kKind = 1,
  kNumber,
  kPart,
  kEvents,
  kBytes,
  kSpill,
  kArrival,
  kGreatest,
  kPunctuations,
  kData
};
constexpr char kCommitRow = 'c';
constexpr char kChunkRow = 's';
constexpr char kEntryRow = 'e';
constexpr char kMarkRow = 'm';

// An entry's data is this byte, its fold, whether a quiet clock follows, and for each run its first
// number, its length and its segment. Punctuations are this byte, and for each the differences from
// the one before.
constexpr std::uint8_t kVersion = 1;

NullableDatum kind(char letter) { return pg::datum(CharGetDatum(letter)); }

ScanKeyData kind_is(char letter) {
  return pg::index_key(kKind, BTEqualStrategyNumber, F_CHAREQ, CharGetDatum(letter));
}

ScanKeyData at_least(Column column, int64 value) {
  return pg::index_key(column, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(value));
}

// A worker knows a segment for long, and REINDEX CONCURRENTLY may have replaced its index since.
Oid key_of(catalog::Segment segment) {
  LockRelationOid(segment.table, AccessShareLock);
  if (HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(segment.index))) {
    const bool is_valid = reinterpret_cast<Form_pg_index>(GETSTRUCT(row))->indisvalid;
    ReleaseSysCache(row);
    if (is_valid) return segment.index;
  }
  const char* table = get_rel_name(segment.table);
  return table == nullptr ? segment.index : catalog::internal_relation(psprintf("%s$key", table));
}

template <typename Write>
NullableDatum encode(Write write) {
  return pg::entry([&] {
    std::string bytes;
    engine::ByteWriter out(bytes);
    out.fixed(kVersion);
    write(out);
    engine::seal(bytes);
    return pg::call([&] { return pg::bytea_datum(bytes); });
  });
}

template <typename Read>
void decode(NullableDatum data, Read read) {
  const std::string_view stored = data.isnull ? "" : pg::bytes_of(data.value);
  pg::entry([&] {
    engine::ByteReader in(engine::unsealed(stored));
    if (in.fixed<std::uint8_t>() != kVersion) throw engine::CorruptData("unknown log version");
    read(in);
  });
}

NullableDatum encode_punctuations(const pg::Array<Punctuation>& punctuations) {
  if (punctuations.empty()) return pg::kNull;
  return encode([&](engine::ByteWriter& out) {
    for (Punctuation last; const Punctuation next : punctuations) {
      out.varint(next.after - last.after);
      out.varint(static_cast<uint64>(next.time) - last.time);
      out.varint(next.ordinal - last.ordinal);
      last = next;
    }
  });
}

void decode_punctuations(NullableDatum data, Commit& commit) {
  if (data.isnull) return;
  decode(data, [&](engine::ByteReader& in) {
    for (Punctuation next; in.remaining() > 0;) {
      const uint64 events = in.varint();
      if (events > static_cast<uint64>(commit.events - next.after)) {
        throw engine::CorruptData("a punctuation lies outside its transaction");
      }
      next.after += static_cast<int64>(events);
      next.time = static_cast<int64>(next.time + in.varint());
      next.ordinal = static_cast<int64>(next.ordinal + in.varint());
      pg::call([&] { commit.punctuations.push_back(next); });
    }
  });
}

NullableDatum encode_entry(const Entry& entry) {
  return encode([&](engine::ByteWriter& out) {
    out.fixed(entry.onset.fold);
    out.varint(entry.onset.quiet ? 1 : 0);
    if (entry.onset.quiet) out.fixed(*entry.onset.quiet);
    for (const Run& run : entry.runs) {
      out.varint(run.numbers.first);
      out.varint(run.numbers.last - run.numbers.first);
      out.varint(run.segment);
    }
  });
}

void decode_entry(NullableDatum data, Entry& entry) {
  decode(data, [&](engine::ByteReader& in) {
    Onset& onset = entry.onset;
    onset.fold = in.fixed<engine::TimeFold>();
    if (in.varint() != 0) onset.quiet = in.fixed<engine::StreamClock>();
    if (onset.fold.lateness < 0 || (onset.quiet && onset.quiet->rules.lateness < 0)) {
      throw engine::CorruptData("the lateness is negative");
    }
    while (in.remaining() > 0) {
      const uint64 first = in.varint();
      const uint64 last = first + in.varint();
      const uint64 segment = in.varint();
      if (segment >= catalog::kSegments) throw engine::CorruptData("unknown segment");
      const catalog::NumberRange numbers{static_cast<int64>(first), static_cast<int64>(last)};
      pg::call([&] { entry.runs.push_back({numbers, static_cast<int>(segment)}); });
    }
  });
}

}  // namespace

const char* segment_definition(const char* storage, int number) {
  const char* purpose = psprintf("log%d", number);
  const char* table = catalog::qualified_storage_name(storage, purpose);
  return psprintf(
      "CREATE TABLE %1$s (kind \"char\" NOT NULL, number bigint NOT NULL, part bigint NOT NULL,"
      "  events bigint NOT NULL, bytes bigint, spill bigint, arrival timestamptz,"
      "  greatest_time bigint, punctuations bytea, data bytea) USING heap;"
      "ALTER TABLE %1$s ALTER data SET STORAGE EXTERNAL;"
      "CREATE INDEX %2$s ON %1$s (kind, number, part)",
      table, quote_identifier(psprintf("%s$%s$key", storage, purpose)));
}

void insert(catalog::Segment segment, const Commit& commit) {
  const bool spilled = commit.spill != 0;
  pg::insert_row(
      segment.table,
      {kind(kCommitRow), pg::datum(commit.number), pg::datum(int64{0}), pg::datum(commit.events),
       pg::datum(commit.bytes), spilled ? pg::datum(commit.spill) : pg::kNull,
       pg::datum(commit.stamp),
       commit.greatest == engine::kDawn ? pg::kNull : pg::datum(commit.greatest),
       encode_punctuations(commit.punctuations), spilled ? pg::kNull : pg::datum(commit.batch)});
}

void insert(catalog::Segment segment, const Chunk& chunk) {
  pg::insert_row(segment.table, {kind(kChunkRow), pg::datum(chunk.spill), pg::datum(chunk.first),
                                 pg::datum(chunk.events), pg::kNull, pg::kNull, pg::kNull,
                                 pg::kNull, pg::kNull, pg::datum(chunk.batch)});
}

void insert(catalog::Segment segment, const Entry& entry) {
  pg::insert_row(
      segment.table,
      {kind(entry.events == 0 ? kMarkRow : kEntryRow), pg::datum(entry.end),
       pg::datum(entry.onset.tick), pg::datum(entry.events), pg::datum(entry.end_bytes), pg::kNull,
       pg::datum(entry.onset.arrival), pg::kNull, pg::kNull, encode_entry(entry)});
}

pg::OrderedScan scan_commits(catalog::Segment segment, catalog::NumberRange numbers, Snapshot at) {
  return {
      segment.table,
      key_of(segment),
      {kind_is(kCommitRow), at_least(kNumber, numbers.first),
       pg::index_key(kNumber, BTLessEqualStrategyNumber, F_INT8LE, Int64GetDatum(numbers.last))},
      at};
}

pg::OrderedScan scan_chunks(catalog::Segment segment, int64 spill, int64 first, Snapshot at) {
  return {segment.table,
          key_of(segment),
          {kind_is(kChunkRow),
           pg::index_key(kNumber, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(spill)),
           at_least(kPart, first)},
          at};
}

pg::OrderedScan scan_entries(catalog::Segment segment, int64 after_event, Snapshot at) {
  return {
      segment.table, key_of(segment), {kind_is(kEntryRow), at_least(kNumber, after_event + 1)}, at};
}

pg::OrderedScan scan_marks(catalog::Segment segment, int64 first, Snapshot at) {
  return {segment.table, key_of(segment), {kind_is(kMarkRow), at_least(kNumber, first + 1)}, at};
}

Commit commit_in(pg::RowView row, int segment) {
  Commit commit{
      row.number(kNumber), row.number(kEvents), row.number(kBytes), row.number(kSpill), segment,
      row.at(kData).value, row.number(kArrival)};
  if (const NullableDatum greatest = row.at(kGreatest); !greatest.isnull) {
    commit.greatest = DatumGetInt64(greatest.value);
  }
  decode_punctuations(row.at(kPunctuations), commit);
  return commit;
}

Chunk chunk_in(pg::RowView row) {
  return {row.number(kNumber), row.number(kPart), row.number(kEvents), row.at(kData).value};
}

Entry entry_in(pg::RowView row) {
  Entry entry{row.number(kNumber),
              row.number(kEvents),
              row.number(kBytes),
              {row.number(kPart), row.number(kArrival), {}},
              {}};
  decode_entry(row.at(kData), entry);
  return entry;
}

pg::Array<Entry> read_entries(const catalog::Segments& segments, int64 event, int limit,
                              Snapshot at) {
  // Consecutive calls mostly find theirs in the same segment.
  static int likely = 0;
  pg::Array<Entry> entries;
  for (int tried = 0; tried < catalog::kSegments; ++tried) {
    pg::scan_in_order(scan_entries(segments[likely], event, at), [&](pg::RowView row) {
      const Entry entry = entry_in(row);
      if (entry.begin() > (entries.empty() ? event : entries.back().end)) return false;
      entries.push_back(entry);
      return entries.size() < limit;
    });
    if (!entries.empty()) return entries;
    likely = (likely + 1) % catalog::kSegments;
  }
  ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
          errmsg("event " INT64_FORMAT " is missing from the log %s", event,
                 catalog::qualified_name(segments[0].table)));
}

pg::Array<Entry> read_marks(const catalog::Segments& segments, int64 first, int limit,
                            Snapshot at) {
  pg::Array<Entry> found;
  for (const catalog::Segment segment : segments) {
    const int most = found.size() + limit;
    pg::scan_in_order(scan_marks(segment, first, at), [&](pg::RowView row) {
      found.push_back(entry_in(row));
      return found.size() < most;
    });
  }
  std::ranges::sort(found, {}, &Entry::end);
  pg::Array<Entry> marks;
  for (int i = 0; i < std::min(limit, found.size()); ++i) marks.push_back(found[i]);
  return marks;
}

catalog::Head committed_head(Oid stream, const catalog::Segments& segments) {
  catalog::Head head = catalog::read_head(stream);
  each_unplaced(segments, catalog::read_tick(), PG_INT64_MAX, GetActiveSnapshot(),
                [&](const Commit& commit) {
                  head.events += commit.events;
                  head.bytes += commit.bytes;
                });
  return head;
}

}  // namespace weir::stream
