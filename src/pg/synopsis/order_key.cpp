#include "pg/synopsis/order_key.h"

#include <boost/endian/conversion.hpp>
#include <cmath>
#include <string>
#include <utility>

#include "engine/aggregates/tree_node.h"
#include "engine/numeric_parts.h"
#include "engine/value_bytes.h"
#include "pg/memory.h"
#include "pg/synopsis/value_parts.h"

extern "C" {
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"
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

bool is_sortable_scalar(Oid type) {
  return word_order_of(type) != nullptr || type == NUMERICOID || type == INTERVALOID ||
         type == UUIDOID;
}

bool is_text_piece(const ValueType& type) {
  return (type.base == TEXTOID || type.base == VARCHAROID) &&
         type.collation == DEFAULT_COLLATION_OID;
}

bool has_sortable_form(const ValueType& type) {
  if (type.base == RECORDOID || !type_is_rowtype(type.base)) return is_sortable_scalar(type.base);
  bool has_all = true;
  TupleDesc fields = lookup_rowtype_tupdesc(type.base, -1);
  each_field_type(fields,
                  [&](const ValueType& field, int) { has_all &= has_sortable_form(field); });
  ReleaseTupleDesc(fields);
  return has_all;
}

Oid less_than_of(const ValueType& type) {
  const Oid less = lookup_type_cache(type.base, TYPECACHE_LT_OPR)->lt_opr;
  if (!OidIsValid(less) || !is_storable(type)) {
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("weir.first() and weir.last() cannot order by type %s", format_type_be(type.type)),
        errhint("Cast the value to a named type that ORDER BY can sort."));
  }
  if (type_is_collatable(type.base) && !OidIsValid(type.collation)) {
    ereport(ERROR, errcode(ERRCODE_INDETERMINATE_COLLATION),
            errmsg("the arguments of weir.first() or weir.last() have different collations"),
            errhint("Add a COLLATE clause to the second."));
  }
  return less;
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

// Moves what `out` has to `pieces`.
void end_piece(StringInfo out, StringInfo pieces) {
  append_big_endian<uint32>(pieces, out->len);
  appendBinaryStringInfo(pieces, out->data, out->len);
  resetStringInfo(out);
}

// No key is the start of another, so those of a row's fields can follow each other.
void append_key(StringInfo out, StringInfo pieces, const ValueType& type, Datum value) {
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
  } else if (is_text_piece(type)) {
    end_piece(out, pieces);
    append_bytes(out, flat_payload(value));
    end_piece(out, pieces);
  } else {
    each_field(value, [&](const ValueType& inner, NullableDatum field) {
      OrderKey::check_field(inner);
      append_big_endian<uint8>(out, field.isnull ? 1 : 0);
      if (!field.isnull) append_key(out, pieces, inner, field.value);
    });
  }
}

// Raises and throws.
int compare_pieces(engine::ByteReader left, engine::ByteReader right) {
  const auto next = [](engine::ByteReader& in) {
    return in.raw(boost::endian::big_to_native(in.fixed<uint32>()));
  };
  for (bool is_text = false; left.remaining() > 0; is_text = !is_text) {
    const std::string_view ours = next(left);
    const std::string_view theirs = next(right);
    const int order = is_text
                          ? varstr_cmp(ours.data(), static_cast<int>(ours.size()), theirs.data(),
                                       static_cast<int>(theirs.size()), DEFAULT_COLLATION_OID)
                          : ours.compare(theirs);
    if (order != 0) return order;
  }
  return 0;
}

MemoryContext new_key_context() {
  return AllocSetContextCreateInternal(CurrentMemoryContext, "pg_weir keys", ALLOCSET_SMALL_SIZES);
}

}  // namespace

OrderKey::OrderKey(const ValueType& type)
    : type_(type),
      form_(is_stored(type)          ? Form::kStored
            : type.base == RECORDOID ? Form::kPieces
                                     : Form::kSortable),
      values_(new_key_context()) {
  if (form_ == Form::kStored)
    order_ = ValueOrder(type, less_than_of(type), false, new_key_context());
}

bool OrderKey::is_stored(const ValueType& type) {
  return type.base != RECORDOID && !has_sortable_form(type);
}

void OrderKey::check_field(const ValueType& type) {
  if (type.base == RECORDOID || is_text_piece(type) || has_sortable_form(type)) return;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("weir.first() and weir.last() cannot order by an anonymous row with a field of "
                 "type %s",
                 format_type_be(type.type)),
          errdetail("Its fields can be numbers, times, UUIDs, and text of the default collation."),
          errhint("Cast the row to a named type."));
}

int OrderKey::compare(std::string_view left, std::string_view right) {
  MemoryContextReset(values_);
  if (form_ == Form::kPieces) {
    return call_in(values_, [&] {
      return compare_pieces(engine::ByteReader(left), engine::ByteReader(right));
    });
  }
  const auto value = [&](std::string_view key) {
    engine::ByteReader in(key);
    return NullableDatum{call_in(values_, [&] { return load_value(type_, in); }), false};
  };
  return order_.compare(value(left), value(right));
}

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
  std::string stored;
  call_in(scratch, [&] {
    for (const engine::Row row : rows) {
      MemoryContextReset(scratch);
      if (form_ == Form::kStored) {
        stored.clear();
        engine::ByteWriter out(stored);
        save_value(type_, column.values[row], out);
        keys[row] = engine::copy_bytes(stored, arena);
        continue;
      }
      StringInfo key = makeStringInfo();
      StringInfo pieces = form_ == Form::kPieces ? makeStringInfo() : nullptr;
      append_key(key, pieces, type_, column.values[row]);
      if (pieces != nullptr) end_piece(std::exchange(key, pieces), pieces);
      keys[row] = engine::copy_bytes({key->data, static_cast<std::size_t>(key->len)}, arena);
    }
  });
  return keys;
}

}  // namespace weir::pg
