#include "runtime/functions/plain_operator.h"

#include "engine/packed_rows.h"
#include "pg/rows.h"

extern "C" {
#include "funcapi.h"
#include "utils/builtins.h"
}

namespace weir::runtime {

PlainImages::PlainImages(std::span<const pg::ValueType> types)
    : types_(types.begin(), types.end()) {
  for (pg::ValueType& type : types_) {
    type.stored_as_text = false;
    layouts_.push_back(type.layout());
    if (type.length >= -1) continue;
    pg::call([&] {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("type %s is not supported with PREFERRING or MATCH_RECOGNIZE",
                     format_type_be(type.type)),
              errhint("Cast the value to text."));
    });
  }
}

std::span<engine::Column> PlainImages::import(Values values, engine::Arena& arena) const {
  const std::span columns(arena.allocate<engine::Column>(types_.size()), types_.size());
  auto* words = arena.allocate<engine::Word>(types_.size());
  auto* nulls = arena.allocate<std::uint8_t>(types_.size());
  for (std::size_t i = 0; i < types_.size(); ++i) {
    nulls[i] = values[i].isnull ? 1 : 0;
    words[i] = values[i].isnull ? 0 : pg::word_of(types_[i], values[i].value, arena);
    columns[i] = {&words[i], &nulls[i]};
  }
  return columns;
}

std::string_view PlainImages::write(Values values, engine::Arena& arena) const {
  return engine::pack_rows(layouts_, import(values, arena), engine::all_rows(1), arena)[0];
}

Values PlainImages::read(std::string_view image, engine::Arena& arena) const {
  auto* values = arena.allocate<NullableDatum>(types_.size());
  for (std::size_t i = 0;
       const engine::Column& column : engine::unpack_rows(layouts_, {&image, 1}, arena))
    values[i++] = {column.values[0], column.is_null(0)};
  return {values, types_.size()};
}

PlainResult::PlainResult(std::span<const pg::ValueType> types, MemoryContext memory)
    : memory_(memory) {
  slot_ = pg::call_in(memory, [&] {
    TupleDesc columns = CreateTemplateTupleDesc(static_cast<int>(types.size()));
    for (AttrNumber number = 1; const pg::ValueType& type : types)
      TupleDescInitEntry(columns, number++, "value", type.type, type.typmod, 0);
    return MakeSingleTupleTableSlot(BlessTupleDesc(columns), &TTSOpsMinimalTuple);
  });
}

void PlainResult::add(Values row) {
  pg::call_in(memory_, [&] {
    if (store_ == nullptr) store_ = tuplestore_begin_heap(false, false, work_mem);
    ExecClearTuple(slot_);
    for (std::size_t i = 0; i < row.size(); ++i) {
      slot_->tts_values[i] = row[i].value;
      slot_->tts_isnull[i] = row[i].isnull;
    }
    tuplestore_putvalues(store_, slot_->tts_tupleDescriptor, slot_->tts_values, slot_->tts_isnull);
  });
}

NullableDatum PlainResult::next() {
  if (store_ == nullptr || !tuplestore_gettupleslot(store_, true, false, slot_)) {
    clear();
    return pg::kNull;
  }
  const Datum row = ExecFetchSlotHeapTupleDatum(slot_);
  ExecClearTuple(slot_);
  return pg::datum(row);
}

void PlainResult::clear() {
  if (store_ != nullptr) tuplestore_end(store_);
  store_ = nullptr;
}

}  // namespace weir::runtime
