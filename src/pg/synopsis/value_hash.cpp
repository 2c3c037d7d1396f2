#include "pg/synopsis/value_hash.h"

#include <algorithm>
#include <cmath>

#include "engine/hashing.h"
#include "engine/numeric_parts.h"
#include "engine/selection.h"
#include "engine/value_bytes.h"
#include "pg/memory.h"
#include "pg/synopsis/value_parts.h"
#include "pg/text_form.h"
#include "pg/type_parts.h"

extern "C" {
#include "access/nbtree.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/syscache.h"
}

namespace weir::pg {
namespace {

using engine::Word;
using Form = ValueHash::Form;

[[noreturn]] void refuse_hashing(const ValueType& type, const char* detail, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot summarize values of type %s", format_type_be(type.type)),
          errdetail("%s", detail), errhint("%s", hint));
}

Form text_form_of(const ValueType& type) {
  if (OidIsValid(type.collation) && !get_collation_isdeterministic(type.collation)) {
    refuse_hashing(type,
                   "What a nondeterministic collation takes as equal differs between servers.",
                   "Give equal values one spelling, as with lower(), and add COLLATE \"C\".");
  }
  if (type.base == NAMEOID) return Form::kName;
  if (type.base == BPCHAROID) return Form::kPaddedText;
  const int encoding = GetDatabaseEncoding();
  return encoding == PG_UTF8 || encoding == PG_SQL_ASCII ? Form::kBytes : Form::kText;
}

// Whether its btree operator class says that equal values have the same bytes.
bool has_one_image(Oid type) {
  const TypeCacheEntry* entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
  return get_opfamily_proc(entry->btree_opf, entry->btree_opintype, entry->btree_opintype,
                           BTEQUALIMAGE_PROC) == F_BTEQUALIMAGE;
}

char* bare_name_of(Oid type) {
  HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
  char* name = pstrdup(NameStr(reinterpret_cast<Form_pg_type>(GETSTRUCT(row))->typname));
  ReleaseSysCache(row);
  return name;
}

Form form_of(const ValueType& type) {
  switch (type.base) {
    case FLOAT4OID:
      return Form::kFloat4;
    case FLOAT8OID:
      return Form::kFloat8;
    case NUMERICOID:
      return Form::kNumeric;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case NAMEOID:
      return text_form_of(type);
    case INTERVALOID:
      return Form::kInterval;
    case JSONBOID:
      return Form::kJsonb;
    default:
      break;
  }
  if (type_is_enum(type.base)) return Form::kEnum;
  if (type_is_array(type.base)) return Form::kArray;
  if (type_is_rowtype(type.base)) return Form::kRow;
  if (type_is_range(type.base)) return Form::kRange;
  if (type_is_multirange(type.base)) return Form::kMultirange;
  if (has_one_image(type.base)) return type.by_value ? Form::kWord : Form::kBytes;
  // The types of the server's contrib modules have no fixed OIDs.
  const std::string_view name = bare_name_of(type.base);
  if (name == "citext" && type.length == -1) return Form::kLowerText;
  if (name == "tsvector" || name == "hstore" || name == "ltree") return Form::kOutput;
  refuse_hashing(type, "The type has no equality, or its equal values may differ in their bytes.",
                 "Cast the value to text, or to another type with the equality that you want.");
}

ValueType inner_type_of(const ValueType& type) {
  const bool is_range = type_is_range(type.base);
  return value_type(inner_type(type.base), -1,
                    is_range ? get_range_collation(type.base) : type.collation);
}

const char* family_of(const ValueType& type);

const char* family_of_row(Oid type, int32 typmod) {
  if (type == RECORDOID && typmod < 0) return "record";
  TupleDesc fields = lookup_rowtype_tupdesc(type, typmod);
  const char* names = nullptr;
  each_field_type(fields, [&](const ValueType& field, int) {
    names = names == nullptr ? family_of(field) : psprintf("%s,%s", names, family_of(field));
  });
  ReleaseTupleDesc(fields);
  return psprintf("(%s)", names == nullptr ? "" : names);
}

const char* family_of(const ValueType& type) {
  const Oid base = type.base;
  if (base == INT2OID || base == INT4OID || base == INT8OID) return "numeric";
  if (base == TEXTOID || base == VARCHAROID) return "text";
  switch (form_of(type)) {
    case Form::kFloat4:
    case Form::kFloat8:
      return "float";
    case Form::kPaddedText:
    case Form::kName:
    case Form::kEnum:
      return "text";
    case Form::kArray:
      return psprintf("%s[]", family_of(inner_type_of(type)));
    case Form::kRow:
      return family_of_row(base, type.typmod);
    case Form::kRange:
      return psprintf("%s range", family_of(inner_type_of(type)));
    case Form::kMultirange:
      return psprintf("%s set", family_of(inner_type_of(type)));
    default:
      break;
  }
  char* name = bare_name_of(base);
  std::replace_if(
      name, name + strlen(name), [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return name;
}

Word float_image(double value) {
  constexpr Word kNaN = 0x7FF8'0000'0000'0000;
  return std::isnan(value) ? kNaN : std::bit_cast<Word>(value + 0.0);
}

template <typename T>
void append_fixed(StringInfo out, T value) {
  append_bytes(out, {reinterpret_cast<const char*>(&value), sizeof value});
}

// A number that a bigint can hold is the same as that. Any other has an odd length.
void append_numeric(StringInfo out, std::string_view bytes) {
  constexpr int kLongestBigint = 5;  // in digits of base 10,000
  const engine::numeric::Parts parts = engine::numeric::parse(bytes);
  const auto digits = static_cast<int>(parts.digits());
  if (parts.kind == engine::numeric::Parts::Kind::kFinite && parts.weight < kLongestBigint &&
      (digits == 0 || digits <= parts.weight + 1)) {
    __int128 whole = 0;
    for (int i = 0; i <= parts.weight; ++i)
      whole = whole * 10'000 + (i < digits ? parts.digit(i) : 0);
    if (parts.negative) whole = -whole;
    if (whole == static_cast<int64>(whole)) return append_fixed(out, static_cast<int64>(whole));
  }
  append_fixed<uint8>(out, 2 * static_cast<int>(parts.kind) + (parts.negative ? 1 : 0));
  append_fixed<int16>(out, parts.weight);
  append_bytes(out, parts.digit_bytes);
}

void append_text(StringInfo out, std::string_view text) {
  const char* converted =
      pg_server_to_any(text.data(), static_cast<int>(text.size()),
                       GetDatabaseEncoding() == PG_SQL_ASCII ? PG_SQL_ASCII : PG_UTF8);
  append_bytes(out, converted == text.data() ? text : converted);
}

void append_form(StringInfo out, const ValueType& type, Form form, Datum value);

// A part of a value is followed by its length, and a null is -1 alone.
void append_part(StringInfo out, const ValueType& type, Form form, NullableDatum part) {
  const int start = out->len;
  if (!part.isnull) append_form(out, type, form, part.value);
  append_fixed<int32>(out, part.isnull ? -1 : out->len - start);
}

// Each token is its content, the length of that, and a character for its kind.
void append_jsonb(StringInfo out, Datum value) {
  JsonbIterator* next = JsonbIteratorInit(&DatumGetJsonbP(value)->root);
  JsonbValue item{};
  for (JsonbIteratorToken token; (token = JsonbIteratorNext(&next, &item, false)) != WJB_DONE;) {
    const int start = out->len;
    char kind = '0';
    if (token == WJB_END_ARRAY || token == WJB_END_OBJECT) {
      kind = ')';
    } else if (token == WJB_BEGIN_ARRAY) {
      kind = item.val.array.rawScalar ? '(' : '[';
    } else if (token == WJB_BEGIN_OBJECT) {
      kind = '{';
    } else if (item.type == jbvString) {
      kind = '"';
      append_text(out, {item.val.string.val, static_cast<std::size_t>(item.val.string.len)});
    } else if (item.type == jbvNumeric) {
      kind = '#';
      append_numeric(out, flat_payload(PointerGetDatum(item.val.numeric)));
    } else if (item.type == jbvBool) {
      kind = item.val.boolean ? 't' : 'f';
    }
    append_fixed<int32>(out, out->len - start);
    append_fixed(out, kind);
  }
}

void append_array(StringInfo out, const ValueType& element, Datum value) {
  ArrayType* array = DatumGetArrayTypeP(value);
  const Form form = form_of(element);
  ArrayIterator next = array_create_iterator(array, 0, nullptr);
  for (NullableDatum item{}; array_iterate(next, &item.value, &item.isnull);)
    append_part(out, element, form, item);
  for (int i = 0; i < ARR_NDIM(array); ++i) {
    append_fixed<int32>(out, ARR_DIMS(array)[i]);
    append_fixed<int32>(out, ARR_LBOUND(array)[i]);
  }
  append_fixed<uint8>(out, ARR_NDIM(array));
}

void append_range(StringInfo out, const ValueType& type, const RangeType* range) {
  RangeBound lower{};
  RangeBound upper{};
  bool is_empty = false;
  range_deserialize(lookup_type_cache(type.base, TYPECACHE_RANGE_INFO), range, &lower, &upper,
                    &is_empty);
  if (is_empty) return;
  const ValueType inner = inner_type_of(type);
  for (const RangeBound& bound : {lower, upper}) {
    append_part(out, inner, form_of(inner), {bound.val, bound.infinite});
    append_fixed(out, bound.inclusive);
  }
}

void append_multirange(StringInfo out, const ValueType& range, Datum value) {
  int32 count = 0;
  RangeType** ranges = nullptr;
  multirange_deserialize(lookup_type_cache(range.base, TYPECACHE_RANGE_INFO),
                         DatumGetMultirangeTypeP(value), &count, &ranges);
  for (int i = 0; i < count; ++i) append_range(out, range, ranges[i]);
}

void append_form(StringInfo out, const ValueType& type, Form form, Datum value) {
  switch (form) {
    case Form::kWord:
      return append_fixed(out, sign_extend(type, value));
    case Form::kFloat4:
      return append_fixed(out, float_image(DatumGetFloat4(value)));
    case Form::kFloat8:
      return append_fixed(out, float_image(DatumGetFloat8(value)));
    case Form::kBytes:
      return append_bytes(
          out, type.length == -1 ? flat_payload(value) : engine::value_bytes(type.layout(), value));
    case Form::kNumeric:
      return append_numeric(out, flat_payload(value));
    case Form::kText:
      return append_text(out, flat_payload(value));
    case Form::kPaddedText: {
      const std::string_view text = flat_payload(value);
      return append_text(out, text.substr(0, text.find_last_not_of(' ') + 1));
    }
    case Form::kName:
      return append_text(out, DatumGetCString(value));
    case Form::kEnum:
      return append_text(out, DatumGetCString(DirectFunctionCall1(enum_out, value)));
    case Form::kInterval:
      return append_fixed(out, span_of_interval(value));
    case Form::kJsonb:
      return append_jsonb(out, value);
    case Form::kArray:
      return append_array(out, inner_type_of(type), value);
    case Form::kRow:
      return each_field(value, [&](const ValueType& inner, NullableDatum field) {
        append_part(out, inner, form_of(inner), field);
      });
    case Form::kRange:
      return append_range(out, type, DatumGetRangeTypeP(value));
    case Form::kMultirange:
      return append_multirange(out, inner_type_of(type), value);
    case Form::kLowerText: {
      const std::string_view text = flat_payload(value);
      return append_text(out, str_tolower(text.data(), text.size(), DEFAULT_COLLATION_OID));
    }
    case Form::kOutput:
      return append_text(out, to_text_form(type, value));
  }
}

std::uint64_t hash_image(Word image) { return XXH3_64bits(&image, sizeof image); }

// Calls hash(value) for each row, or once for each entry of a dictionary that the rows use.
template <typename Hash>
void hash_distinct(const engine::Column& column, engine::Selection rows, std::uint64_t* hashes,
                   engine::Arena& arena, Hash hash) {
  if (column.codes == nullptr || column.dictionary.size() >= rows.size()) {
    for (const engine::Row row : rows) hashes[row] = hash(column.values[row]);
    return;
  }
  auto* known = arena.filled<std::uint64_t>(column.dictionary.size(), 0);
  for (const engine::Row row : rows) {
    std::uint64_t& entry = known[column.codes[row]];
    if (entry == 0) entry = hash(column.values[row]);
    hashes[row] = entry;
  }
}

}  // namespace

ValueHash::ValueHash(const ValueType& type) : type_(type), form_(form_of(type)) { check(type); }

// The family has those of the types within it.
void ValueHash::check(const ValueType& type) { family_of(type); }

const char* ValueHash::family(Datum value) const {
  if (form_ != Form::kRow) return family_of(type_);
  HeapTupleHeader row = DatumGetHeapTupleHeader(value);
  return family_of_row(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
}

const std::uint64_t* ValueHash::of(const engine::Column& column, engine::Selection rows,
                                   MemoryContext scratch, engine::Arena& arena) const {
  auto* hashes = arena.allocate<std::uint64_t>(rows.back() + 1);
  const auto each_image = [&, values = column.values](auto image_of) {
    engine::for_each_row(rows,
                         [&](std::size_t row) { hashes[row] = hash_image(image_of(values[row])); });
  };
  if (form_ == Form::kWord) {
    each_image([](Word value) { return value; });
  } else if (form_ == Form::kFloat4) {
    each_image([](Word value) { return float_image(DatumGetFloat4(value)); });
  } else if (form_ == Form::kFloat8) {
    each_image([](Word value) { return float_image(DatumGetFloat8(value)); });
  } else if (form_ == Form::kBytes) {
    hash_distinct(column, rows, hashes, arena, [layout = type_.layout()](Word value) {
      return engine::hash_bytes(engine::value_bytes(layout, value));
    });
  } else {
    call_in(scratch, [&] {
      hash_distinct(column, rows, hashes, arena, [&](Word value) {
        CHECK_FOR_INTERRUPTS();
        MemoryContextReset(scratch);
        StringInfoData form;
        initStringInfo(&form);
        append_form(&form, type_, form_, value);
        return engine::hash_bytes({form.data, static_cast<std::size_t>(form.len)});
      });
    });
  }
  return hashes;
}

}  // namespace weir::pg
