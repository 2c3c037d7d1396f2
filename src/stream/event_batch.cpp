#include "stream/event_batch.h"

#include <algorithm>
#include <functional>

#include "engine/column_ops.h"
#include "pg/row_codec.h"

extern "C" {
#include "funcapi.h"
#include "utils/lsyscache.h"
}

namespace weir::stream {
namespace {

// Raises `time` to the value of the row before `row`.
void go_on_from(const engine::Word* values, engine::Row row, int64& time) {
  if (row > 0) time = std::max(time, static_cast<int64>(values[row - 1]));
}

}  // namespace

EventBatch::EventBatch(Oid stream)
    : stream_(stream), format_(pg::call([&] {
        Relation relation = table_open(stream, AccessShareLock);
        descriptor_ = CreateTupleDescCopy(RelationGetDescr(relation));
        const catalog::StreamOptions options = catalog::stream_options(stream);
        if (options.event_time != nullptr) event_time_ = get_attnum(stream, options.event_time);
        const EventFormat format(relation, options);
        table_close(relation, NoLock);
        return format;
      })) {
  decoded_.resize(descriptor_->natts + 1);
  missing_.resize(descriptor_->natts + 1);
  pg::call([&] {
    for (const catalog::StreamColumn& column : columns()) {
      missing_[column.number] = catalog::missing_value(stream, column);
    }
  });
}

EventBatch::EventBatch(const EventBatch& like, TupleDesc descriptor)
    : stream_(like.stream_),
      descriptor_(descriptor),
      event_time_(like.event_time_),
      format_(like.format_),
      decoded_(like.decoded_.size()),
      missing_(like.missing_) {}

std::unique_ptr<EventBatch> EventBatch::copy() const {
  std::unique_ptr<EventBatch> copy(new EventBatch(*this, descriptor_));
  for (const std::string_view part : stored_) copy->add(part);
  copy->timings_ = timings_;
  copy->time_after_ = time_after_;
  return copy;
}

void EventBatch::gather(std::span<const Origin> origins) {
  clear();
  origins_ = origins;
  rows_ = origins.size();
}

template <typename Get>
const engine::Column& EventBatch::by_origin(std::optional<engine::Column>& column, Get get) {
  if (column) return *column;
  auto* values = arena_.allocate<engine::Word>(rows_);
  auto* nulls = arena_.allocate<std::uint8_t>(rows_);
  bool has_nulls = false;
  const engine::Column* source = nullptr;
  for (engine::Row row = 0; row < rows_; ++row) {
    const Origin origin = origins_[row];
    if (row == 0 || origin.batch != origins_[row - 1].batch) source = &get(*origin.batch);
    values[row] = source->values[origin.row];
    nulls[row] = source->is_null(origin.row) ? 1 : 0;
    has_nulls |= source->nulls != nullptr;
  }
  return column.emplace(engine::Column{values, has_nulls ? nulls : nullptr});
}

void EventBatch::clear() {
  stored_.clear();
  parts_.clear();
  lengths_.clear();
  rows_ = 0;
  stored_bytes_ = 0;
  std::ranges::fill(decoded_, std::nullopt);
  timings_.clear();
  origins_ = {};
  ordinals_ = arrivals_ = clocks_ = watermarks_ = std::nullopt;
  time_after_ = {};
  arena_.reset();
}

void EventBatch::add(std::string_view stored) {
  char* copy = arena_.allocate<char>(stored.size());
  stored.copy(copy, stored.size());
  const engine::BatchDecoder decoder({copy, stored.size()});
  if (decoder.rows() > engine::kBatchRows - rows_) throw engine::CorruptData("a batch is too long");
  stored_.emplace_back(copy, stored.size());
  parts_.push_back(decoder);
  lengths_.push_back(decoder.rows());
  rows_ += decoder.rows();
  stored_bytes_ += stored.size();
}

engine::Column EventBatch::decode(const catalog::StreamColumn& column,
                                  const engine::BatchDecoder& from) {
  if (static_cast<std::size_t>(column.slot) < from.columns()) {
    return pg::decode_column(from, column.slot, column.type, arena_);
  }
  const NullableDatum missing = missing_[column.number];
  const engine::Word value = missing.isnull ? 0 : pg::call([&] {
    return pg::import_value(column.type, missing.value, arena_);
  });
  return engine::constant_column(value, missing.isnull, from.rows(), arena_);
}

template <typename Decode>
const engine::Column& EventBatch::by_part(std::optional<engine::Column>& column, Decode decode) {
  if (column) return *column;
  std::vector<engine::Column> pieces;
  pieces.reserve(parts_.size());
  for (const engine::BatchDecoder& part : parts_) pieces.push_back(decode(part));
  return column.emplace(pieces.size() == 1 ? pieces[0]
                                           : engine::concatenate(pieces, lengths_, arena_));
}

const engine::Column& EventBatch::column(AttrNumber number) {
  if (is_gathered()) {
    return by_origin(
        decoded_[number], [&](EventBatch & from) -> auto& { return from.column(number); });
  }
  return by_part(decoded_[number], [&](const engine::BatchDecoder& part) {
    // An index of gates may still have a column that has been dropped.
    const auto found = std::ranges::find(columns(), number, &catalog::StreamColumn::number);
    return found != columns().end() ? decode(*found, part)
                                    : engine::constant_column(0, true, part.rows(), arena_);
  });
}

engine::Bounds EventBatch::bounds(AttrNumber number) const {
  const auto slot = static_cast<std::size_t>(
      std::ranges::find(columns(), number, &catalog::StreamColumn::number)->slot);
  engine::Bounds all = engine::Bounds::none();
  // A column that was added later has its default.
  for (const engine::BatchDecoder& part : parts_)
    all.widen(slot < part.columns() ? part.bounds(slot) : engine::Bounds());
  return all;
}

const engine::Column& EventBatch::ordinals() {
  if (is_gathered()) return by_origin(ordinals_, std::mem_fn(&EventBatch::ordinals));
  return by_part(ordinals_,
                 [&](const engine::BatchDecoder& part) { return part.decode(0, {}, arena_); });
}

void EventBatch::set_timing(engine::Row first, TimestampTz arrival, const engine::TimeFold& fold) {
  if (!timings_.empty() && timings_.back().first == first) timings_.pop_back();
  timings_.push_back({first, arrival, fold});
}

// Calls `fill(timing, rows, values)` for each timing, with the values of the whole column.
template <typename Fill>
const engine::Column& EventBatch::by_timing(std::optional<engine::Column>& column, Fill fill) {
  if (column) return *column;
  auto* values = arena_.allocate<engine::Word>(rows_);
  for (std::size_t i = 0; i < timings_.size(); ++i) {
    const engine::Row end = i + 1 < timings_.size() ? timings_[i + 1].first : rows_;
    fill(timings_[i], end - timings_[i].first, values);
  }
  return column.emplace(engine::Column{values});
}

const engine::Column& EventBatch::times() {
  return event_time_ == InvalidAttrNumber ? arrivals() : column(event_time_);
}

const engine::Column& EventBatch::arrivals() {
  if (is_gathered()) return by_origin(arrivals_, std::mem_fn(&EventBatch::arrivals));
  return by_timing(arrivals_, [](Timing timing, engine::Row rows, engine::Word* values) {
    std::fill_n(values + timing.first, rows, timing.arrival);
  });
}

const engine::Column& EventBatch::clocks() {
  if (is_gathered()) return by_origin(clocks_, std::mem_fn(&EventBatch::clocks));
  const engine::Word* events = times().values;
  return by_timing(clocks_, [&](Timing timing, engine::Row rows, engine::Word* values) {
    go_on_from(values, timing.first, timing.fold.time.clock);
    timing.fold.fill_clocks({events + timing.first, rows}, values + timing.first);
  });
}

const engine::Column& EventBatch::watermarks() {
  if (is_gathered()) return by_origin(watermarks_, std::mem_fn(&EventBatch::watermarks));
  const engine::Word* after_each = clocks().values;
  return by_timing(watermarks_, [&](Timing timing, engine::Row rows, engine::Word* values) {
    go_on_from(values, timing.first, timing.fold.time.watermark);
    timing.fold.fill_watermarks({after_each + timing.first, rows}, values + timing.first);
  });
}

void EventBatch::deform(engine::Row row, Datum* values, bool* nulls) {
  std::fill_n(nulls, descriptor_->natts, true);
  for (const catalog::StreamColumn& each : columns()) {
    const engine::Column& decoded = column(each.number);
    values[each.number - 1] = decoded.values[row];
    nulls[each.number - 1] = decoded.is_null(row);
  }
}

engine::Time EventBatch::time_after(engine::Row rows) {
  if (rows == rows_ && !is_gathered()) return time_after_;
  return {static_cast<int64>(clocks().values[rows - 1]),
          static_cast<int64>(watermarks().values[rows - 1])};
}

Datum EventBatch::row_value(engine::Row row) {
  auto* values = arena_.allocate<Datum>(descriptor_->natts);
  auto* nulls = arena_.allocate<bool>(descriptor_->natts);
  deform(row, values, nulls);
  return pg::call([&] { return HeapTupleGetDatum(heap_form_tuple(descriptor_, values, nulls)); });
}

std::string EventBatch::stored_row(engine::Row row) {
  auto* values = arena_.allocate<Datum>(descriptor_->natts);
  auto* nulls = arena_.allocate<bool>(descriptor_->natts);
  deform(row, values, nulls);
  engine::BatchBuilder builder;
  for (const engine::Layout layout : format_.layouts()) builder.add_column(layout);
  pg::call([&] { format_.append(builder, 0, values, nulls); });
  builder.end_row();
  std::string stored;
  builder.encode(0, 1, stored);
  return stored;
}

}  // namespace weir::stream
