// SQL types as columns: how a type's values lie in memory, and how they are stored.
#pragma once

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/bytes.h"
#include "pg/server.h"

// Before PostgreSQL 16, postgres.h has these macros.
#if __has_include("varatt.h")
extern "C" {
#include "varatt.h"
}
#endif

namespace weir::pg {

struct ValueType {
  Oid type = InvalidOid;
  int32 typmod = -1;
  Oid collation = InvalidOid;
  Oid base = InvalidOid;  // the type under any domains
  int16 length = 0;       // as pg_type.typlen
  bool by_value = false;

  // Whether values are stored as text, because their bytes hold OIDs that a dump does not keep.
  bool stored_as_text = false;

  // A C string has no layout of its own. It is a word that points into the arena, so it lasts only
  // as long as its batch.
  [[nodiscard]] engine::Layout layout() const {
    using Kind = engine::Layout::Kind;
    if (length == -1) return {Kind::kVarlena};
    if (by_value || length < 0) return {Kind::kWord};
    return {Kind::kFixed, static_cast<std::uint16_t>(length)};
  }

  [[nodiscard]] engine::Layout stored_layout() const {
    return stored_as_text ? engine::Layout{engine::Layout::Kind::kVarlena} : layout();
  }
};

// A by-value Datum as a word. The server leaves the bits above the type's length unspecified.
inline engine::Word sign_extend(const ValueType& type, Datum value) {
  const unsigned spare_bits = 64 - 8 * static_cast<unsigned>(type.length);
  return static_cast<engine::Word>(static_cast<int64>(value << spare_bits) >> spare_bits);
}

// Whether a variable-length Datum is compressed, out of line or expanded.
inline bool is_toasted(Datum value) {
  return VARATT_IS_COMPRESSED(DatumGetPointer(value)) || VARATT_IS_EXTERNAL(DatumGetPointer(value));
}

// As import_value(), but it throws, and a by-value one costs no guard.
engine::Word word_by_reference(const ValueType& type, Datum value, engine::Arena& arena);
inline engine::Word word_of(const ValueType& type, Datum value, engine::Arena& arena) {
  return type.by_value ? sign_extend(type, value) : word_by_reference(type, value, arena);
}

// All that follows raises.

ValueType value_type(Oid type, int32 typmod = -1, Oid collation = InvalidOid);
ValueType value_type_of(const Expr* expression);

// Whether values of the type can be stored and read back. Those of pseudo-types cannot, except for
// a record whose typmod gives its fields.
bool is_storable(const ValueType& type);

// A Datum as a column's word: sign-extended, or copied to the arena, detoasted and flat. Throws if
// the arena cannot grow.
engine::Word import_value(const ValueType& type, Datum value, engine::Arena& arena);

// Conversions to and from stored_layout(). They do not depend on any setting, and give plain
// (detoasted, flat) values, which may point into their input or into the current memory context.
// to_stored() refuses a type that is not storable.
engine::Word to_stored(const ValueType& type, Datum value);
Datum from_stored(const ValueType& type, engine::Word stored);

// One value in a state's bytes. load_value() allocates in the current memory context. These two may
// throw as well as raise.
void save_value(const ValueType& type, Datum value, engine::ByteWriter& out);
Datum load_value(const ValueType& type, engine::ByteReader& in);

}  // namespace weir::pg
