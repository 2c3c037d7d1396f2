#include "runtime/connectors/event_speller.h"

#include "engine/epoch.h"
#include "pg/json_casts.h"
#include "pg/rows.h"
#include "pg/text_form.h"
#include "pg/utf8.h"

extern "C" {
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"
}

// All that follows raises.
namespace weir::runtime {
namespace {

using connector::Metadata;
using format::Shape;

// A timestamp is in the zone of the CREATE.
TimestampTz instant_of(const connector::ColumnRole& column, Datum value) {
  const TimestampTz time = DatumGetTimestampTz(
      column.type.base == TIMESTAMPOID ? DirectFunctionCall1(timestamp_timestamptz, value) : value);
  if (!TIMESTAMP_NOT_FINITE(time)) return time;
  ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
          errmsg("the infinite time in column \"%s\" is no number of the Unix epoch",
                 column.name.c_str()));
}

// Of an array or a row.
const char* as_json(const pg::ValueType& type, Datum value) {
  TupleDesc descriptor = CreateTemplateTupleDesc(1);
  TupleDescInitEntry(descriptor, 1, "v", type.type, type.typmod, 0);
  const Datum record =
      HeapTupleGetDatum(pg::form_row(BlessTupleDesc(descriptor), {pg::datum(value)}));
  char* object =
      TextDatumGetCString(DirectFunctionCall1(row_to_json, pg::without_foreign_casts(record)));
  object[strlen(object) - 1] = '\0';
  return object + strlen("{\"v\":");
}

const char* spelling_of(const connector::ColumnRole& column, Datum value) {
  const int utc = 0;
  const Oid type = column.type.base;
  if (column.shape == Shape::kBoolean) return DatumGetBool(value) ? "true" : "false";
  if (column.shape == Shape::kDate || column.shape == Shape::kTime)
    return JsonEncodeDateTime(nullptr, value, type, &utc);
  if (column.shape == Shape::kArray ||
      (column.shape == Shape::kJson && type != JSONOID && type != JSONBOID))
    return as_json(column.type, value);
  return type == TEXTOID ? TextDatumGetCString(value) : pg::to_text_form(column.type, value);
}

}  // namespace

void EventSpeller::begin_batch(stream::EventBatch& batch) {
  columns_.clear();
  for (const connector::ColumnRole& column : definition_.columns)
    columns_.push_back(batch.column(column.number));
}

void EventSpeller::spell(engine::Row row) {
  metadata_ = {};
  for (std::size_t i = 0; const connector::ColumnRole& column : definition_.columns) {
    const engine::Column& values = columns_[i++];
    const Datum value = values.values[row];
    if (values.is_null(row)) {
      if (column.field) fields_[*column.field] = {};
    } else if (column.metadata) {
      set_metadata(column, value);
    } else if (column.epoch != 0) {
      const TimestampTz time = instant_of(column, value);
      epoch_ = engine::write_epoch(time, column.epoch);
      fields_[*column.field] = pstrdup(epoch_.c_str());
    } else {
      fields_[*column.field] = pg::to_utf8(spelling_of(column, value));
    }
  }
}

void EventSpeller::set_metadata(const connector::ColumnRole& column, Datum value) {
  const auto bytes = [&]() -> std::string_view {
    return column.shape == Shape::kBytes ? pg::bytes_of(value)
                                         : pg::to_utf8(spelling_of(column, value));
  };
  switch (*column.metadata) {
    case Metadata::kSource:
      metadata_.source = bytes();
      break;
    case Metadata::kKey:
      metadata_.key = bytes();
      break;
    case Metadata::kPartition:
      metadata_.partition = pg_strtoint32(spelling_of(column, value));
      break;
    case Metadata::kOffset:
      metadata_.offset = pg_strtoint64(spelling_of(column, value));
      break;
    case Metadata::kTimestamp:
      metadata_.timestamp =
          std::min(instant_of(column, value), PG_INT64_MAX - engine::kUnixEpochOffset) +
          engine::kUnixEpochOffset;
      break;
    case Metadata::kHeaders:
      set_headers(spelling_of(column, value));
      break;
  }
}

// A value that is not a string goes as its JSON.
void EventSpeller::set_headers(const char* json) {
  Jsonb* object = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
  if (!JB_ROOT_IS_OBJECT(object)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a message's headers must be a JSON object"));
  }
  headers_.clear();
  JsonbIterator* iterator = JsonbIteratorInit(&object->root);
  JsonbValue value;
  while (const JsonbIteratorToken token = JsonbIteratorNext(&iterator, &value, true)) {
    if ((token != WJB_KEY && token != WJB_VALUE) || value.type == jbvNull) continue;
    const char* text = pg::to_utf8(
        value.type == jbvString ? pnstrdup(value.val.string.val, value.val.string.len)
                                : JsonbToCString(nullptr, &JsonbValueToJsonb(&value)->root, 0));
    if (token == WJB_KEY) {
      headers_.push_back({text, {}});
    } else {
      headers_.back().value = text;
    }
  }
  metadata_.headers = headers_;
}

}  // namespace weir::runtime
