#include "runtime/connectors/column_reader.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "connector/json_text.h"
#include "engine/epoch.h"
#include "pg/error.h"
#include "pg/field_types.h"
#include "pg/utf8.h"

extern "C" {
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
}

namespace weir::runtime {
namespace {

using connector::Metadata;
using engine::Row;
using format::Field;

Field kept_in(engine::Arena& arena, std::string_view text) {
  char* copy = arena.allocate<char>(text.size());
  return {copy, text.copy(copy, text.size())};
}

Field number_field(std::optional<int64> number, engine::Arena& arena) {
  if (!number) return {};
  constexpr std::size_t kDigits = 20;
  char* text = arena.allocate<char>(kDigits);
  return {text, std::to_chars(text, text + kDigits, *number).ptr};
}

Field hex_field(std::string_view bytes, engine::Arena& arena) {
  char* text = arena.allocate<char>(2 * bytes.size() + 2);
  text[0] = '\\';
  text[1] = 'x';
  return {text, hex_encode(bytes.data(), bytes.size(), text + 2) + 2};
}

// Bytes that are not text are spelt as a bytea is.
Field headers_field(std::span<const connector::Header> headers, engine::Arena& arena) {
  const auto spelt = [&](std::string_view bytes) {
    const int size = static_cast<int>(bytes.size());
    const bool is_text = pg_encoding_verifymbstr(PG_UTF8, bytes.data(), size) == size;
    return connector::json_string(is_text ? bytes : hex_field(bytes, arena));
  };
  std::string json = "{";
  for (const connector::Header& header : headers) {
    json.append(json.size() > 1 ? "," : "").append(spelt(header.name)).append(":");
    json += header.value.data() == nullptr ? "null" : spelt(header.value);
  }
  return kept_in(arena, json + '}');
}

Field metadata_field(const connector::ColumnRole& role, const Metadata& metadata,
                     engine::Arena& arena) {
  switch (*role.metadata) {
    case Metadata::kPartition:
      return number_field(metadata.partition, arena);
    case Metadata::kOffset:
      return number_field(metadata.offset, arena);
    case Metadata::kTimestamp:
      return number_field(metadata.timestamp, arena);
    case Metadata::kHeaders:
      return headers_field(metadata.headers, arena);
    case Metadata::kSource:
    case Metadata::kKey:
      break;
  }
  const std::string_view bytes = role.metadata == Metadata::kKey ? metadata.key : metadata.source;
  return role.shape == format::Shape::kBytes && bytes.data() != nullptr ? hex_field(bytes, arena)
                                                                        : bytes;
}

}  // namespace

ColumnReader::ColumnReader(const connector::ColumnRole& role)
    : role_(role),
      type_(pg::field_type(role.type.type, role.type.typmod)),
      zone_{pg::session_offset_on, pg::call(pg::z_is_utc)},
      epoch_(role.metadata == Metadata::kTimestamp ? 1 : role.epoch) {}

void ColumnReader::parse(const DecodedRows& rows, engine::Arena& arena) {
  defaulted_ = nullptr;
  if (role_.field) {
    fields_ = std::span(rows.decoded.columns[*role_.field]).subspan(rows.first, rows.count);
    if (std::ranges::any_of(fields_, format::is_absent)) take_absent(arena);
  } else {
    auto* const fields = arena.filled<Field>(rows.count, {});
    for (Row row = 0; role_.metadata && row < rows.count; ++row)
      fields[row] = metadata_field(role_, rows.metadata(row), arena);
    fields_ = {fields, rows.count};
  }
  // A generated column has no value yet, not even one for its domain to check.
  const bool is_generated = !role_.field && !role_.metadata;
  values_ = engine::parse_text_fields(
      is_generated ? engine::FieldType{engine::FieldType::Kind::kText} : type_, fields_, zone_,
      arena);
  if (epoch_ != 0) parse_epochs();
  if (type_.kind == engine::FieldType::Kind::kText &&
      (role_.metadata || GetDatabaseEncoding() != PG_UTF8))
    leave_foreign_text();
}

void ColumnReader::take_absent(engine::Arena& arena) {
  auto* const fields = arena.allocate<Field>(fields_.size());
  if (role_.has_default) defaulted_ = arena.allocate<std::uint8_t>(fields_.size());
  for (std::size_t row = 0; row < fields_.size(); ++row) {
    const bool is_absent = format::is_absent(fields_[row]);
    fields[row] = is_absent ? Field() : fields_[row];
    if (defaulted_ != nullptr) defaulted_[row] = is_absent ? 1 : 0;
  }
  fields_ = {fields, fields_.size()};
}

// No number is an ISO time, so all of them have been left.
void ColumnReader::parse_epochs() {
  if (type_.kind != engine::FieldType::Kind::kTimestampTz || type_.limit) return;
  values_.has_left = false;
  for (std::size_t row = 0; row < fields_.size(); ++row) {
    if (values_.left[row] == 0) continue;
    const std::optional<int64> time = engine::read_epoch(fields_[row], epoch_);
    if (time && IS_VALID_TIMESTAMP(*time)) {
      values_.values[row] = *time;
      values_.left[row] = 0;
    } else {
      values_.has_left = true;
    }
  }
}

// The server converts it, or finds that it is not UTF-8.
void ColumnReader::leave_foreign_text() {
  for (std::size_t row = 0; row < fields_.size(); ++row) {
    if (std::ranges::none_of(fields_[row],
                             [](char byte) { return byte == 0 || IS_HIGHBIT_SET(byte); }))
      continue;
    values_.left[row] = 1;
    values_.has_left = true;
  }
}

FmgrInfo ColumnReader::input_function() {
  Oid function = InvalidOid;
  getTypeInputInfo(role_.type.type, &function, &input_parameter_);
  FmgrInfo input;
  fmgr_info(function, &input);
  return input;
}

void ColumnReader::finish(Row row, FmgrInfo& input, engine::Arena& arena) {
  const Field field = fields_[row];
  const char* text = field.data() == nullptr ? nullptr : pg::from_utf8(field);
  // The server would take some numbers for dates, such as 1700000 and 20240131.
  const std::optional<int64> time = epoch_ == 0 ? std::nullopt : engine::read_epoch(field, epoch_);
  if (time && !IS_VALID_TIMESTAMP(*time)) {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
            errmsg("timestamp out of range: \"%s\"", text));
  }
  if (time) text = timestamptz_to_str(*time);
  if (!time && role_.shape == format::Shape::kTime && field.size() > 8 &&
      engine::read_epoch(field, 1)) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
        errmsg("%s is a number, and the column has no option \"epoch\" to give its unit", text));
  }
  const Datum value =
      InputFunctionCall(&input, const_cast<char*>(text), input_parameter_, role_.type.typmod);
  if (text != nullptr) values_.values[row] = pg::import_value(role_.type, value, arena);
}

}  // namespace weir::runtime
