// The server takes each container apart into texts, which are then read one by one.

#include "pg/unchecked_input.h"

#include <string_view>

#include "pg/compat_ranges.h"
#include "pg/memory.h"
#include "pg/type_parts.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/typcache.h"
}

namespace weir::pg {
namespace {

bool is_domain(Oid type) { return get_typtype(type) == TYPTYPE_DOMAIN; }

bool has_domain_as_part(Oid type, int32 typmod) {
  if (!type_is_rowtype(type)) return is_domain(inner_type(type));
  if (type == RECORDOID && typmod < 0) return false;
  TupleDesc fields = lookup_rowtype_tupdesc(type, type == RECORDOID ? typmod : -1);
  bool found = false;
  for (int i = 0; i < fields->natts; ++i) found |= is_domain(TupleDescAttr(fields, i)->atttypid);
  ReleaseTupleDesc(fields);
  return found;
}

// The fields of "(a,b)", each of which is null if it has no value.
Array<char*> split_row(char* source, int count) {
  TupleDesc texts = CreateTemplateTupleDesc(count);
  for (int i = 1; i <= count; ++i)
    TupleDescInitEntry(texts, static_cast<AttrNumber>(i), "field", TEXTOID, -1, 0);
  HeapTupleHeader row = DatumGetHeapTupleHeader(
      OidInputFunctionCall(F_RECORD_IN, source, RECORDOID, BlessTupleDesc(texts)->tdtypmod));
  Array<char*> fields;
  for (int i = 1; i <= count; ++i) {
    bool is_null = false;
    const Datum field = GetAttributeByNum(row, static_cast<AttrNumber>(i), &is_null);
    fields.push_back(is_null ? nullptr : TextDatumGetCString(field));
  }
  return fields;
}

Datum input_row(Oid type, int32 typmod, char* source) {
  TupleDesc columns = lookup_rowtype_tupdesc_copy(type, typmod);
  int count = 0;
  for (int i = 0; i < columns->natts; ++i) count += TupleDescAttr(columns, i)->attisdropped ? 0 : 1;
  const Array<char*> fields = split_row(source, count);
  Array<Datum> values;
  Array<bool> nulls;
  for (int i = 0, next = 0; i < columns->natts; ++i) {
    const FormData_pg_attribute* column = TupleDescAttr(columns, i);
    char* field = column->attisdropped ? nullptr : fields[next++];
    const int32 modifier = column->atttypid == RECORDOID ? column->atttypmod : -1;
    nulls.push_back(field == nullptr);
    values.push_back(field == nullptr ? 0 : input_unchecked(column->atttypid, modifier, field));
  }
  return HeapTupleGetDatum(heap_form_tuple(columns, values.begin(), nulls.begin()));
}

// As a text[], but with the delimiter of another type of element.
ArrayType* split_array(char* source, char delimiter) {
  ArrayMetaState element{};
  element.element_type = TEXTOID;
  get_type_io_data(TEXTOID, IOFunc_input, &element.typlen, &element.typbyval, &element.typalign,
                   &element.typdelim, &element.typioparam, &element.typiofunc);
  element.typdelim = delimiter;
  fmgr_info(element.typiofunc, &element.proc);
  FmgrInfo input;
  fmgr_info(F_ARRAY_IN, &input);
  input.fn_extra = &element;
  return DatumGetArrayTypeP(InputFunctionCall(&input, source, TEXTOID, -1));
}

Datum input_array(Oid element, char* source) {
  ArrayMetaState form{};
  get_type_io_data(element, IOFunc_input, &form.typlen, &form.typbyval, &form.typalign,
                   &form.typdelim, &form.typioparam, &form.typiofunc);
  ArrayType* texts = split_array(source, form.typdelim);
  Datum* values = nullptr;
  bool* nulls = nullptr;
  int count = 0;
  deconstruct_array(texts, TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls, &count);
  for (int i = 0; i < count; ++i) {
    if (!nulls[i]) values[i] = input_unchecked(element, -1, TextDatumGetCString(values[i]));
  }
  return PointerGetDatum(construct_md_array(values, nulls, ARR_NDIM(texts), ARR_DIMS(texts),
                                            ARR_LBOUND(texts), element, form.typlen, form.typbyval,
                                            form.typalign));
}

// A range's bounds are quoted as a row's fields are.
RangeType* input_range(TypeCacheEntry* type, std::string_view source) {
  if (source == "empty") return make_empty_range(type);
  if (source.size() < 3) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("a stored range is malformed"));
  }
  const Array<char*> fields =
      split_row(psprintf("(%.*s)", static_cast<int>(source.size() - 2), source.data() + 1), 2);
  const auto bound = [&](char* field, bool is_inclusive, bool is_lower) {
    const Datum value =
        field == nullptr ? 0 : input_unchecked(type->rngelemtype->type_id, -1, field);
    return RangeBound{value, field == nullptr, is_inclusive, is_lower};
  };
  return range_between(type, bound(fields[0], source.front() == '[', true),
                       bound(fields[1], source.back() == ']', false));
}

// "{[a,b),[c,d)}", in which a bound that has a bracket is quoted.
Datum input_multirange(Oid type, std::string_view source) {
  TypeCacheEntry* range = lookup_type_cache(get_multirange_range(type), TYPECACHE_RANGE_INFO);
  Array<RangeType*> ranges;
  bool is_quoted = false;
  for (std::size_t start = 1, i = 1; i < source.size(); ++i) {
    if (source[i] == '"') is_quoted = !is_quoted;
    if (is_quoted || i < start || (source[i] != ')' && source[i] != ']')) continue;
    ranges.push_back(input_range(range, source.substr(start, i + 1 - start)));
    start = i + 2;
  }
  return PointerGetDatum(make_multirange(type, range, ranges.size(), ranges.begin()));
}

}  // namespace

bool has_domain_within(Oid type, int32 typmod) {
  return any_part_of_type(type, typmod, has_domain_as_part);
}

Datum input_unchecked(Oid type, int32 typmod, char* source) {
  check_stack_depth();
  const Oid base = getBaseType(type);
  if (!has_domain_within(base, typmod)) {
    Oid input = InvalidOid;
    Oid parameter = InvalidOid;
    getTypeInputInfo(base, &input, &parameter);
    return OidInputFunctionCall(input, source, parameter, typmod);
  }
  if (type_is_rowtype(base)) return input_row(base, typmod, source);
  if (type_is_multirange(base)) return input_multirange(base, source);
  if (!type_is_range(base)) return input_array(get_element_type(base), source);
  return PointerGetDatum(input_range(lookup_type_cache(base, TYPECACHE_RANGE_INFO), source));
}

}  // namespace weir::pg
