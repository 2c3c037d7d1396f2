#include "stream/change_writer.h"

#include <algorithm>

#include "catalog/change_log.h"

extern "C" {
#include "utils/datum.h"
#include "utils/rel.h"
}

namespace weir::stream {
namespace {

EventFormat format_of(Oid log) {
  Relation relation = table_open(log, AccessShareLock);
  const EventFormat format(relation, catalog::stream_options(log));
  table_close(relation, NoLock);
  return format;
}

}  // namespace

ChangeWriter::ChangeWriter(Oid log, Oid relation, int count)
    : log_(log),
      options_(catalog::stream_options(log)),
      format_(format_of(log)),
      garbage_(
          AllocSetContextCreate(CurrentMemoryContext, "pg_weir change", ALLOCSET_SMALL_SIZES)) {
  for (int i = 0; i < count; ++i) {
    const AttrNumber number = catalog::column_in_log(log, relation, static_cast<AttrNumber>(i + 1));
    if (number != InvalidAttrNumber) columns_.push_back({i, number - 1});
  }
  while (values_.size() < format_.columns().back().number) {
    values_.push_back(0);
    nulls_.push_back(values_.size() != catalog::kDiffColumn);
  }
}

void ChangeWriter::fill(TupleTableSlot* row, int diff) {
  slot_getallattrs(row);
  values_[catalog::kDiffColumn - 1] = Int32GetDatum(diff);
  for (const auto [in_row, in_log] : columns_) {
    values_[in_log] = row->tts_values[in_row];
    nulls_[in_log] = row->tts_isnull[in_row];
  }
  MemoryContextReset(garbage_);
}

void ChangeWriter::write(TupleTableSlot* row, int diff) {
  fill(row, diff);
  MemoryContext outer = MemoryContextSwitchTo(garbage_);
  pg::entry([&] { write_event(log_, options_, format_, values_.begin(), nulls_.begin()); });
  MemoryContextSwitchTo(outer);
}

void ChangeWriter::append(engine::BatchBuilder& builder, TupleTableSlot* row, int diff) {
  fill(row, diff);
  MemoryContext outer = MemoryContextSwitchTo(garbage_);
  format_.append(builder, 0, values_.begin(), nulls_.begin());
  builder.end_row();
  MemoryContextSwitchTo(outer);
}

bool ChangeWriter::are_same(TupleTableSlot* one, TupleTableSlot* other) const {
  slot_getallattrs(one);
  slot_getallattrs(other);
  return std::ranges::all_of(columns_, [&](Column column) {
    const int i = column.in_row;
    if (one->tts_isnull[i] || other->tts_isnull[i])
      return one->tts_isnull[i] == other->tts_isnull[i];
    const FormData_pg_attribute* type = TupleDescAttr(one->tts_tupleDescriptor, i);
    if (!type->attbyval)
      return datum_image_eq(one->tts_values[i], other->tts_values[i], false, type->attlen);
    const pg::ValueType word{.length = type->attlen};
    return pg::sign_extend(word, one->tts_values[i]) == pg::sign_extend(word, other->tts_values[i]);
  });
}

void log_table(Oid log, Oid table, int diff) {
  Relation relation = table_open(table, AccessShareLock);
  ChangeWriter writer(log, table, RelationGetNumberOfAttributes(relation));
  table_close(relation, NoLock);
  pg::with_latest_snapshot(
      [&] { each_present_row(table, [&](TupleTableSlot* row) { writer.write(row, diff); }); });
}

}  // namespace weir::stream
