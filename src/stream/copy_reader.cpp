#include "stream/copy_reader.h"

#include <algorithm>

#include "pg/field_types.h"
#include "pg/memory.h"

extern "C" {
#include "executor/executor.h"
#include "utils/rel.h"
}

namespace weir::stream {
namespace {

using engine::CopyDialect;
using engine::Row;

// So many fields at a time stay in the processor's cache between the passes over them.
constexpr int kFieldsAtOnce = 2048;
constexpr int kFewestRowsAtOnce = 32;

CopyDialect dialect_of(const CopyFromStateData& copy) {
  const CopyFormatOptions& options = copy.opts;
  CopyDialect dialect;
  dialect.columns.resize(list_length(copy.attnumlist));
  if (options.binary) {
    dialect.format = CopyDialect::Format::kBinary;
    return dialect;
  }
  dialect.delimiter = *options.delim;
  dialect.null = options.null_print;
  dialect.line_end = copy.eol_type == EOL_NL ? "\n" : copy.eol_type == EOL_CR ? "\r" : "\r\n";
  if (!options.csv_mode) return dialect;
  dialect.format = CopyDialect::Format::kCsv;
  dialect.quote = *options.quote;
  dialect.escape = *options.escape;
  for (int i = 0; i < list_length(copy.attnumlist); ++i) {
    const int index = list_nth_int(copy.attnumlist, i) - 1;
    dialect.columns[i] = {!options.force_notnull_flags[index], options.force_null_flags[index]};
  }
  return dialect;
}

// The buffer's size bounds that of the fields, but a default can be of any size.
Row rows_at_once(const CopyFromStateData& copy) {
  const int rows = copy.num_defaults > 0 ? 0 : kFieldsAtOnce / RelationGetDescr(copy.rel)->natts;
  return std::max(rows, kFewestRowsAtOnce);
}

}  // namespace

CopyReader::CopyReader(CopyFromStateData& copy, Insertion& insertion, TupleTableSlot* slot,
                       EState* executor)
    : copy_(copy),
      insertion_(insertion),
      slot_(slot),
      executor_(executor),
      attributes_(RelationGetDescr(copy.rel)->natts),
      checks_values_(insertion.checks_values()),
      zone_{pg::session_offset_on, pg::call(pg::z_is_utc)},
      splitter_(dialect_of(copy), rows_at_once(copy)) {
  for (int i = 0; i < list_length(copy.attnumlist); ++i)
    inputs_.push_back(list_nth_int(copy.attnumlist, i) - 1);
  for (int i = 0; i < std::ssize(attributes_); ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(RelationGetDescr(copy.rel), i);
    if (!list_member_int(copy.attnumlist, column.attnum)) others_.push_back(i);
    if (column.attisdropped) continue;
    attributes_[i] = {pg::call([&] { return pg::value_type(column.atttypid, column.atttypmod); }),
                      pg::field_type(column.atttypid, column.atttypmod),
                      insertion.needs_value(column.attnum),
                      {}};
  }
}

std::string_view CopyReader::unread() const {
  if (copy_.opts.binary)
    return {copy_.raw_buf + copy_.raw_buf_index, copy_.raw_buf + copy_.raw_buf_len};
  std::string_view text(copy_.input_buf + copy_.input_buf_index,
                        copy_.input_buf + copy_.input_buf_len);
  // The server looks past a CR, and blames its line for a byte there that is not valid.
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

uint64 CopyReader::insert_rows() {
  for (uint64 total = 0;;) {
    arena_.reset();
    lines_before_ = copy_.cur_lineno;
    Row count = splitter_.split(unread(), arena_);
    if (count > 0 && parse(count)) count = pg::call([&] { return finish_rows(count); });

    const engine::CopySplitter::Extent read = splitter_.before(count);
    (copy_.opts.binary ? copy_.raw_buf_index : copy_.input_buf_index) +=
        static_cast<int>(read.bytes);
    copy_.cur_lineno = lines_before_ + read.lines;
    copy_.line_buf_valid = false;
    if (count > 0) write(count);
    total += count;
    if (count < splitter_.capacity()) return total;
  }
}

bool CopyReader::parse(Row count) {
  bool is_unfinished = checks_values_ || copy_.num_defaults > 0;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    Attribute& attribute = attributes_[inputs_[i]];
    const std::span fields(splitter_.column(i), count);
    attribute.rows = copy_.opts.binary
                         ? engine::parse_binary_fields(attribute.field_type, fields, arena_)
                         : engine::parse_text_fields(attribute.field_type, fields, zone_, arena_);
    is_unfinished = is_unfinished || attribute.rows.has_left ||
                    (attribute.needs_value && attribute.rows.has_nulls);
  }
  // One that needs a value has a default, or the server's first row would have failed.
  for (const int index : others_) {
    attributes_[index].rows = {.values = arena_.filled<engine::Word>(count, 0),
                               .nulls = arena_.filled<std::uint8_t>(count, 1),
                               .has_nulls = true};
  }
  return is_unfinished;
}

Row CopyReader::finish_rows(Row count) {
  MemoryContext outer = CurrentMemoryContext;
  Row row = 0;
  for (; row < count; ++row) {
    CHECK_FOR_INTERRUPTS();
    ResetPerTupleExprContext(executor_);
    MemoryContextSwitchTo(GetPerTupleMemoryContext(executor_));
    copy_.cur_lineno = lines_before_ + splitter_.before(row + 1).lines;
    if (!read_left_fields(row)) break;
    fill_defaults(row);
    MemoryContextSwitchTo(outer);
    const auto lacks_value = [&](const Attribute& attribute) {
      return attribute.needs_value && attribute.rows.nulls[row] != 0;
    };
    if (checks_values_ || std::ranges::any_of(attributes_, lacks_value)) check(row);
  }
  MemoryContextSwitchTo(outer);
  return row;
}

bool CopyReader::read_left_fields(Row row) {
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Attribute& attribute = attributes_[inputs_[i]];
    if (attribute.rows.left[row] == 0) continue;
    const std::optional<Datum> value = call_input(inputs_[i], splitter_.column(i)[row]);
    if (!value) return false;
    if (attribute.rows.nulls[row] == 0)
      attribute.rows.values[row] = pg::import_value(attribute.type, *value, arena_);
  }
  return true;
}

// Gives nothing if a binary value has bytes to spare.
std::optional<Datum> CopyReader::call_input(int index, engine::Field field) {
  const FormData_pg_attribute& column = *TupleDescAttr(RelationGetDescr(copy_.rel), index);
  StringInfo bytes = field.data() == nullptr ? nullptr : &copy_.attribute_buf;
  if (bytes != nullptr) {
    resetStringInfo(bytes);
    appendBinaryStringInfo(bytes, field.data(), static_cast<int>(field.size()));
  }
  FmgrInfo* function = &copy_.in_functions[index];
  char* text = bytes == nullptr || copy_.opts.binary ? nullptr : bytes->data;
  copy_.cur_attname = NameStr(column.attname);
  copy_.cur_attval = text;
  const Datum value =
      copy_.opts.binary
          ? ReceiveFunctionCall(function, bytes, copy_.typioparams[index], column.atttypmod)
          : InputFunctionCall(function, text, copy_.typioparams[index], column.atttypmod);
  copy_.cur_attname = copy_.cur_attval = nullptr;
  if (copy_.opts.binary && bytes != nullptr && bytes->cursor != bytes->len) return std::nullopt;
  return value;
}

void CopyReader::fill_defaults(Row row) {
  if (copy_.num_defaults > 0) show_line(row);
  for (int i = 0; i < copy_.num_defaults; ++i) {
    const Attribute& attribute = attributes_[copy_.defmap[i]];
    bool is_null = false;
    const Datum value =
        ExecEvalExpr(pg::copy_default(copy_, i), GetPerTupleExprContext(executor_), &is_null);
    attribute.rows.nulls[row] = is_null ? 1 : 0;
    if (!is_null) attribute.rows.values[row] = pg::import_value(attribute.type, value, arena_);
  }
}

void CopyReader::check(Row row) {
  show_line(row);
  ExecClearTuple(slot_);
  for (int i = 0; const Attribute& attribute : attributes_) {
    slot_->tts_values[i] = attribute.rows.values[row];
    slot_->tts_isnull[i++] = attribute.rows.nulls[row] != 0;
  }
  ExecStoreVirtualTuple(slot_)->tts_tableOid = RelationGetRelid(copy_.rel);
  insertion_.check(slot_, executor_);
}

// For the context of an error that is no one field's.
void CopyReader::show_line(Row row) {
  if (copy_.opts.binary) return;
  const std::size_t start = splitter_.before(row).bytes;
  const std::size_t end = splitter_.before(row + 1).bytes - splitter_.dialect().line_end.size();
  resetStringInfo(&copy_.line_buf);
  appendBinaryStringInfo(&copy_.line_buf, unread().data() + start, static_cast<int>(end - start));
  copy_.line_buf_valid = true;
}

void CopyReader::write(Row count) {
  auto* const columns = arena_.allocate<engine::Column>(attributes_.size());
  for (engine::Column* column = columns; const Attribute& attribute : attributes_)
    *column++ = {attribute.rows.values, attribute.rows.has_nulls ? attribute.rows.nulls : nullptr};
  pg::call_in(GetPerTupleMemoryContext(executor_), [&] {
    insertion_.writer().write({columns, attributes_.size()}, engine::all_rows(count));
  });
}

}  // namespace weir::stream
