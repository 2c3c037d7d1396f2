#include "pg/synopsis/order_key.h"

#include <boost/endian/conversion.hpp>
#include <cmath>

#include "engine/numeric_parts.h"
#include "engine/tree_node.h"
#include "engine/value_bytes.h"
#include "pg/memory.h"
#include "pg/synopsis/value_parts.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace weir::pg {
namespace {

using engine::Word;

constexpr Word kTopBit = Word{1} << 63U;

// NaN is the greatest.
Word float_order(double value) {
  if (std::isnan(value)) return ~Word{0};
  const auto bits = std::bit_cast<Word>(value + 0.0);
  return (bits & kTopBit) != 0 ? ~bits : bits | kTopBit;
}

// The value as an unsigned word with its order, for the types that have one.
using WordOrder = Word (*)(Word value);

WordOrder word_order_of(Oid type) {
  switch (type) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case MONEYOID:
    case DATEOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return [](Word value) { return value ^ kTopBit; };
    case PG_LSNOID:
      return [](Word value) { return value; };
    case FLOAT4OID:
      return [](Word value) { return float_order(DatumGetFloat4(value)); };
    case FLOAT8OID:
      return [](Word value) { return float_order(DatumGetFloat8(value)); };
    default:
      return nullptr;
  }
}

void check_ordered(const ValueType& type) {
  const Oid base = type.base;
  if (word_order_of(base) != nullptr || base == NUMERICOID || base == INTERVALOID ||
      base == UUIDOID || base == RECORDOID) {
    return;
  }
  if (!type_is_rowtype(base)) {
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("weir.first() and weir.last() cannot order by type %s", format_type_be(type.type)),
        errdetail("They order by numbers, times, intervals, UUIDs, and rows of those."),
        errhint("Use DISTINCT ON with an ORDER BY."));
  }
  TupleDesc fields = lookup_rowtype_tupdesc(base, -1);
  each_field_type(fields, [](const ValueType& field, int) { check_ordered(field); });
  ReleaseTupleDesc(fields);
}

template <typename T>
void append_big_endian(StringInfo out, T value) {
  value = boost::endian::native_to_big(value);
  append_bytes(out, {reinterpret_cast<const char*>(&value), sizeof value});
}

// A class from minus infinity to NaN; then, inverted if negative, the weight, each digit plus one,
// and a zero.
void append_numeric_key(StringInfo out, std::string_view bytes) {
  using Kind = engine::numeric::Parts::Kind;
  const engine::numeric::Parts parts = engine::numeric::parse(bytes);
  const int size = parts.kind == Kind::kNaN        ? 3
                   : parts.kind == Kind::kInfinite ? 2
                   : parts.digits() > 0            ? 1
                                                   : 0;
  append_big_endian<uint8>(out, 2 + (parts.negative ? -size : size));
  if (size != 1) return;
  const unsigned flip = parts.negative ? 0xFFFF : 0;
  append_big_endian<uint16>(out, (parts.weight + 0x8000) ^ flip);
  for (std::size_t i = 0; i < parts.digits(); ++i)
    append_big_endian<uint16>(out, (parts.digit(i) + 1) ^ flip);
  append_big_endian<uint16>(out, flip);
}

// No key is the start of another, so those of a row's fields can follow each other.
void append_key(StringInfo out, const ValueType& type, Datum value) {
  if (const WordOrder order = word_order_of(type.base)) {
    append_big_endian(out, order(sign_extend(type, value)));
  } else if (type.base == NUMERICOID) {
    append_numeric_key(out, flat_payload(value));
  } else if (type.base == INTERVALOID) {
    const __int128 span = span_of_interval(value);
    append_big_endian(out, static_cast<Word>(span >> 64U) ^ kTopBit);
    append_big_endian(out, static_cast<Word>(span));
  } else if (type.base == UUIDOID) {
    append_bytes(out, engine::value_bytes(type.layout(), value));
  } else {
    each_field(value, [&](const ValueType& inner, NullableDatum field) {
      check_ordered(inner);
      append_big_endian<uint8>(out, field.isnull ? 1 : 0);
      if (!field.isnull) append_key(out, inner, field.value);
    });
  }
}

}  // namespace

OrderKey::OrderKey(const ValueType& type) : type_(type) { check_ordered(type); }

const std::string_view* OrderKey::of(const engine::Column& column, engine::Selection rows,
                                     MemoryContext scratch, engine::Arena& arena) const {
  auto* keys = arena.allocate<std::string_view>(rows.back() + 1);
  if (const WordOrder order = word_order_of(type_.base)) {
    Word* words = arena.allocate<Word>(rows.back() + 1);
    for (const engine::Row row : rows) {
      words[row] = boost::endian::native_to_big(order(column.values[row]));
      keys[row] = engine::value_bytes({}, words[row]);
    }
    return keys;
  }
  call_in(scratch, [&] {
    for (const engine::Row row : rows) {
      MemoryContextReset(scratch);
      StringInfoData key;
      initStringInfo(&key);
      append_key(&key, type_, column.values[row]);
      keys[row] = engine::copy_bytes({key.data, static_cast<std::size_t>(key.len)}, arena);
    }
  });
  return keys;
}

}  // namespace weir::pg
