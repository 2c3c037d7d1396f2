// SQL types as columns: how a type's values lie in memory, and how they are stored.
#pragma once

#include "engine/arena.h"
#include "engine/batch.h"
#include "engine/bytes.h"
#include "pg/server.h"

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

  [[nodiscard]] engine::Layout layout() const;
  [[nodiscard]] engine::Layout stored_layout() const;
};

// All that follows raises.

ValueType value_type(Oid type, int32 typmod = -1, Oid collation = InvalidOid);
ValueType value_type_of(const Expr* expression);

// Whether values of the type can be stored and read back. Anonymous records cannot.
bool is_storable(const ValueType& type);

// A Datum as a column's word: sign-extended, or copied to the arena, detoasted and flat.
engine::Word import_value(const ValueType& type, Datum value, engine::Arena& arena);

// Conversions to and from stored_layout(). They do not depend on any setting, and give plain
// (detoasted, flat) values, which may point into their input or into the current memory context.
engine::Word to_stored(const ValueType& type, Datum value);
Datum from_stored(const ValueType& type, engine::Word stored);

// One value in a state's bytes. load_value() allocates in the current memory context.
void save_value(const ValueType& type, Datum value, engine::ByteWriter& out);
Datum load_value(const ValueType& type, engine::ByteReader& in);

}  // namespace weir::pg
