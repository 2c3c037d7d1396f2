#include "stream/event_batch.h"

#include <algorithm>

#include "engine/column_ops.h"
#include "pg/row_codec.h"

extern "C" {
#include "funcapi.h"
}

namespace weir::stream {

EventBatch::EventBatch(Oid stream)
    : stream_(stream), format_(pg::call([&] {
        Relation relation = table_open(stream, AccessShareLock);
        descriptor_ = CreateTupleDescCopy(RelationGetDescr(relation));
        const EventFormat format(relation, catalog::stream_options(stream));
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

void EventBatch::clear() {
  parts_.clear();
  lengths_.clear();
  rows_ = 0;
  stored_bytes_ = 0;
  std::ranges::fill(decoded_, std::nullopt);
  arena_.reset();
}

void EventBatch::add(std::string_view stored, int64 transaction) {
  char* copy = arena_.allocate<char>(stored.size());
  stored.copy(copy, stored.size());
  const engine::BatchDecoder decoder({copy, stored.size()});
  if (decoder.rows() > engine::kBatchRows - rows_) throw engine::CorruptData("a batch is too long");
  parts_.push_back({decoder, transaction});
  lengths_.push_back(decoder.rows());
  rows_ += decoder.rows();
  stored_bytes_ += stored.size();
}

int64 EventBatch::transaction_of(engine::Row row) const {
  std::size_t part = 0;
  for (; row >= lengths_[part]; ++part) row -= lengths_[part];
  return parts_[part].transaction;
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

const engine::Column& EventBatch::column(AttrNumber number) {
  std::optional<engine::Column>& decoded = decoded_[number];
  if (!decoded) {
    const auto& column = *std::ranges::find(columns(), number, &catalog::StreamColumn::number);
    std::vector<engine::Column> pieces;
    pieces.reserve(parts_.size());
    for (const Part& part : parts_) pieces.push_back(decode(column, part.decoder));
    decoded = pieces.size() == 1 ? pieces[0] : engine::concatenate(pieces, lengths_, arena_);
  }
  return *decoded;
}

void EventBatch::deform(engine::Row row, Datum* values, bool* nulls) {
  std::fill_n(nulls, descriptor_->natts, true);
  for (const catalog::StreamColumn& each : columns()) {
    const engine::Column& decoded = column(each.number);
    values[each.number - 1] = decoded.values[row];
    nulls[each.number - 1] = decoded.is_null(row);
  }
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
