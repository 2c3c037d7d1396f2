// What hashing a value and ordering it both need. All of it raises.
#pragma once

#include "pg/value_type.h"

extern "C" {
#include "access/htup_details.h"
#include "datatype/timestamp.h"
#include "lib/stringinfo.h"
#include "utils/typcache.h"
}

namespace weir::pg {

// The microseconds by which intervals are compared.
inline __int128 span_of_interval(Datum value) {
  const auto* interval = reinterpret_cast<const Interval*>(DatumGetPointer(value));
  return (__int128{interval->month} * DAYS_PER_MONTH + interval->day) * USECS_PER_DAY +
         interval->time;
}

inline void append_bytes(StringInfo out, std::string_view bytes) {
  appendBinaryStringInfo(out, bytes.data(), static_cast<int>(bytes.size()));
}

// The payload of a variable-length value, which may be toasted.
inline std::string_view flat_payload(Datum value) {
  return engine::payload(PointerGetDatum(PG_DETOAST_DATUM_PACKED(value)));
}

// Calls visit(type, number) for each field of a row type.
template <typename Visit>
void each_field_type(TupleDesc fields, Visit visit) {
  check_stack_depth();
  for (int i = 0; i < fields->natts; ++i) {
    const FormData_pg_attribute* field = TupleDescAttr(fields, i);
    if (!field->attisdropped)
      visit(value_type(field->atttypid, field->atttypmod, field->attcollation), i + 1);
  }
}

// Calls visit(type, value) for each field of a row.
template <typename Visit>
void each_field(Datum row, Visit visit) {
  HeapTupleData tuple{};
  tuple.t_data = DatumGetHeapTupleHeader(row);
  tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
  TupleDesc fields = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(tuple.t_data),
                                            HeapTupleHeaderGetTypMod(tuple.t_data));
  each_field_type(fields, [&](const ValueType& type, int number) {
    NullableDatum field{};
    field.value = heap_getattr(&tuple, number, fields, &field.isnull);
    visit(type, field);
  });
  ReleaseTupleDesc(fields);
}

}  // namespace weir::pg
