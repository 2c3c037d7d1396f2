#include "stream/writer.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "pg/row_codec.h"
#include "pg/transaction.h"
#include "stream/backlog.h"
#include "stream/numbers.h"
#include "stream/write_cache.h"

extern "C" {
#include "access/xact.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
}

namespace weir::stream {
namespace {

std::map<Oid, PendingEvents> pending;
int64 next_ordinal = 0;

PendingEvents& pending_events_for(Oid stream, const catalog::StreamOptions& options) {
  if (const auto found = pending.find(stream); found != pending.end()) return found->second;
  const auto [segment, number] = segment_to_write(stream, options);
  return pending.try_emplace(stream, segment, number).first->second;
}

}  // namespace

EventFormat::EventFormat(Relation stream, const catalog::StreamOptions& options)
    : columns_(catalog::stream_columns(stream, options)) {
  layouts_.push_back({});
  for (const catalog::StreamColumn& column : columns_) {
    while (layouts_.size() < column.slot) {
      dropped_slots_.push_back(layouts_.size());
      layouts_.push_back({});
    }
    layouts_.push_back(column.type.stored_layout());
  }
}

void EventFormat::append(engine::BatchBuilder& builder, int64 ordinal, const Datum* values,
                         const bool* nulls) const {
  builder.append(0, ordinal);
  for (const int slot : dropped_slots_) builder.append_null(slot);
  for (const catalog::StreamColumn& column : columns_) {
    const int index = column.number - 1;
    pg::append_value(builder, column.slot, column.type, values[index], nulls[index]);
  }
}

void EventFormat::append(engine::BatchBuilder& builder, int64 first_ordinal,
                         std::span<const engine::Column> columns, engine::Selection rows) const {
  std::array<engine::Word, engine::kBatchRows> ordinals;
  std::iota(ordinals.begin(), ordinals.begin() + rows.size(), first_ordinal);
  builder.append_words(0, {ordinals.data(), rows.size()});
  for (const int slot : dropped_slots_) {
    for (std::size_t i = 0; i < rows.size(); ++i) builder.append_null(slot);
  }
  const bool is_run = rows.back() - rows.front() + 1 == rows.size();
  for (const catalog::StreamColumn& column : columns_) {
    const engine::Column values = columns[column.number - 1];
    // The values of a column are never toasted.
    if (is_run && !column.type.stored_as_text && values.nulls == nullptr) {
      builder.append_words(column.slot, {values.values + rows.front(), rows.size()});
      continue;
    }
    for (const engine::Row row : rows)
      pg::append_value(builder, column.slot, column.type, values.values[row], values.is_null(row));
  }
}

Writer::Writer(Relation stream)
    : stream_(stream), shape_(pg::entry([&] { return shape_of(stream); })) {}

void Writer::write(TupleTableSlot* row) {
  slot_getallattrs(row);
  pg::entry([&] {
    shape_.format.append(events().start_row(shape_.format.layouts()), next_ordinal++,
                         row->tts_values, row->tts_isnull);
    pending_->finish_row(shape_.event_time == InvalidAttrNumber
                             ? engine::kDawn
                             : DatumGetTimestamp(row->tts_values[shape_.event_time - 1]));
  });
}

void Writer::write(std::span<const engine::Column> columns, engine::Selection rows) {
  pg::entry([&] {
    while (!rows.empty()) {
      engine::BatchBuilder& builder = events().start_row(shape_.format.layouts());
      // A spill takes all that there is, so one row too many would make a batch of its own.
      const engine::Selection some = rows.first(
          std::min(rows.size(), engine::kBatchRows - builder.rows() % engine::kBatchRows));
      rows = rows.subspan(some.size());
      int64 greatest = engine::kDawn;
      if (shape_.event_time != InvalidAttrNumber) {
        for (const engine::Row row : some)
          greatest =
              std::max(greatest, DatumGetTimestamp(columns[shape_.event_time - 1].values[row]));
      }
      shape_.format.append(builder, next_ordinal, columns, some);
      next_ordinal += std::ssize(some);
      pending_->finish_rows(some.size(), greatest);
    }
  });
}

PendingEvents& Writer::events() {
  if (pending_ == nullptr) {
    wait_for_backlog(RelationGetRelid(stream_), shape_.options);
    pending_ = &pending_events_for(RelationGetRelid(stream_), shape_.options);
  }
  return *pending_;
}

void write_event(Oid stream, const catalog::StreamOptions& options, const EventFormat& format,
                 const Datum* values, const bool* nulls) {
  PendingEvents& events = pending_events_for(stream, options);
  engine::BatchBuilder& builder = events.start_row(format.layouts());
  pg::call([&] { format.append(builder, next_ordinal++, values, nulls); });
  events.finish_row(engine::kDawn);
}

void punctuate(Oid stream, int64 time) {
  pending_events_for(stream, pg::call([&] { return catalog::stream_options(stream); }))
      .punctuate(time, next_ordinal);
}

const PendingEvents* pending_events(Oid stream) {
  const auto found = pending.find(stream);
  return found == pending.end() || found->second.is_empty() ? nullptr : &found->second;
}

bool has_pending_events() {
  return std::ranges::any_of(pending, [](const auto& entry) { return !entry.second.is_empty(); });
}

std::vector<Oid> take_written_streams() {
  std::vector<Oid> streams;
  for (auto& [stream, events] : pending) {
    if (events.take_news()) streams.push_back(stream);
  }
  return streams;
}

std::vector<Oid> store_pending_events(bool prepare) {
  std::vector<Oid> streams;
  for (auto& [stream, events] : pending) {
    const Datum key = ObjectIdGetDatum(stream);
    if (!events.is_empty() && pg::call([&] { return SearchSysCacheExists1(RELOID, key); })) {
      events.seal();
      streams.push_back(stream);
    }
  }
  if (streams.empty()) return streams;

  // The sequencer gives up on a missing number once every transaction that had an ID when the
  // number was missed has ended. So the ID comes first.
  const int64 number = pg::call([] {
    GetTopTransactionId();
    return next_commit_number();
  });
  const TimestampTz stamp = prepare ? engine::kNever : GetCurrentTimestamp();
  for (const Oid stream : streams) pending.at(stream).commit(number, stamp);
  return streams;
}

void prepare_to_release_savepoint() {
  for (auto& [stream, events] : pending) events.prepare_release();
}

void end_savepoint(bool released) {
  for (auto& [stream, events] : pending) events.end_savepoint(released);
}

void discard_pending_events() {
  pending.clear();
  next_ordinal = 0;
}

}  // namespace weir::stream
