#include "runtime/functions/event_json.h"

#include "catalog/change_log.h"
#include "pg/json_casts.h"
#include "pg/nodes.h"
#include "pg/transaction.h"
#include "runtime/faults.h"

extern "C" {
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

AttrNumber source_of(Oid relation, AttrNumber column, Oid stream) {
  return relation == stream ? column : catalog::column_in_log(stream, relation, column);
}

// Without a lock on it, which would queue behind DDL that in turn waits for this transaction.
// A change log has no virtual column.
pg::Array<AttrNumber> columns_of(Oid relation, Oid stream) {
  pg::Array<AttrNumber> numbers;
  for (AttrNumber number = 1; get_attname(relation, number, true) != nullptr; ++number) {
    if (OidIsValid(get_atttype(relation, number)) &&
        source_of(relation, number, stream) != InvalidAttrNumber)
      numbers.push_back(number);
  }
  return numbers;
}

Datum as_string(Oid type, Datum value) {
  Oid output = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type, &output, &is_varlena);
  return CStringGetTextDatum(OidOutputFunctionCall(output, value));
}

}  // namespace

EventJson::EventJson(Oid relation, Oid stream)
    : has_diffs_(relation != stream), to_jsonb_(pg::make<FmgrInfo>()) {
  const pg::Array<AttrNumber> numbers = columns_of(relation, stream);
  typed_ = CreateTemplateTupleDesc(numbers.size());
  strings_ = CreateTemplateTupleDesc(numbers.size());
  for (const AttrNumber number : numbers) {
    const AttrNumber source = sources_.push_back(source_of(relation, number, stream));
    const auto field = static_cast<AttrNumber>(sources_.size());
    const char* name = get_attname(relation, number, false);
    TupleDescInitEntry(typed_, field, name, get_atttype(stream, source), -1, 0);
    TupleDescInitEntry(strings_, field, name, TEXTOID, -1, 0);
  }
  BlessTupleDesc(typed_);
  BlessTupleDesc(strings_);
  fmgr_info(F_TO_JSONB, to_jsonb_);
  to_jsonb_->fn_expr = pg::as(makeFuncExpr(F_TO_JSONB, JSONBOID,
                                           list_make1(makeNullConst(RECORDOID, -1, InvalidOid)),
                                           InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
}

int32 EventJson::diff(stream::EventBatch& batch, engine::Row row) const {
  return has_diffs_ ? DatumGetInt32(batch.column(catalog::kDiffColumn).values[row]) : 1;
}

// Raises.
Datum EventJson::object(std::span<const engine::Column> columns, engine::Row row,
                        bool as_strings) const {
  pg::Array<Datum> values;
  pg::Array<bool> nulls;
  for (const engine::Column& column : columns) {
    const Oid type = TupleDescAttr(typed_, values.size())->atttypid;
    const bool is_null = nulls.push_back(column.is_null(row));
    values.push_back(as_strings && !is_null ? as_string(type, column.values[row])
                                            : column.values[row]);
  }
  HeapTuple record = heap_form_tuple(as_strings ? strings_ : typed_, values.begin(), nulls.begin());
  return FunctionCall1(to_jsonb_, pg::without_foreign_casts(HeapTupleGetDatum(record)));
}

pg::Array<Datum> EventJson::objects(stream::EventBatch& batch, engine::Row first,
                                    engine::Row end) const {
  std::vector<engine::Column> columns;
  for (const AttrNumber source : sources_) columns.push_back(batch.column(source));
  pg::Array<Datum> objects;
  for (engine::Row row = first; row < end;) {
    const auto failure = pg::try_subtransaction([&] {
      pg::call([&] {
        for (; row < end; ++row) objects.push_back(object(columns, row, false));
      });
    });
    if (!failure) break;
    if (!is_fault_of_data(*failure)) throw pg::Error(*failure);
    pg::call([&] { objects.push_back(object(columns, row, true)); });
    ++row;
  }
  return objects;
}

}  // namespace weir::runtime
