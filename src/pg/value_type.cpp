#include "pg/value_type.h"

#include "engine/value_bytes.h"
#include "pg/error.h"
#include "pg/text_form.h"
#include "pg/type_parts.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace weir::pg {
namespace {

// Only OIDs that are written in the server's sources stay the same in every cluster and version.
bool has_fixed_oid(Oid type) { return type < FirstGenbkiObjectId; }

// Whether the bytes of a type that is not a domain mean the same in another database. A value of
// type oid or regclass does, in the sense that it is the number that the user stored.
bool has_portable_bytes(Oid type) {
  const char kind = get_typtype(type);
  // A range holds the OID of its own type, and an array that of its elements.
  if (kind == TYPTYPE_RANGE || kind == TYPTYPE_MULTIRANGE) return has_fixed_oid(type);
  if (kind != TYPTYPE_BASE || type == ACLITEMOID || get_typlen(type) == -2) return false;
  const Oid element = get_element_type(type);
  return !OidIsValid(element) || (has_fixed_oid(element) && has_portable_bytes(element));
}

bool refuses_text_input(Oid type, int32 typmod) {
  switch (type) {
    case RECORDOID:
      return typmod < 0;
    case GTSVECTOROID:
    case PG_BRIN_BLOOM_SUMMARYOID:
    case PG_BRIN_MINMAX_MULTI_SUMMARYOID:
    case PG_DEPENDENCIESOID:
    case PG_MCV_LISTOID:
    case PG_NDISTINCTOID:
    case PG_NODE_TREEOID:
      return true;
    default:
      return get_typtype(type) == TYPTYPE_PSEUDO;
  }
}

// The value itself, unless it is toasted: then a flat copy in the current memory context.
Datum flatten(const ValueType& type, Datum value) {
  if (type.by_value) return sign_extend(type, value);
  return type.length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(value)) : value;
}

void free_if_copy(const ValueType& type, Datum copy, Datum original) {
  if (!type.by_value && copy != original) pfree(DatumGetPointer(copy));
}

Datum parse(const ValueType& type, std::string_view text) {
  // An input function may return a pointer into its argument, so that is not freed.
  return flatten(type, from_text_form(type, pnstrdup(text.data(), text.size())));
}

}  // namespace

ValueType value_type(Oid type, int32 typmod, Oid collation) {
  ValueType result{
      .type = type, .typmod = typmod, .collation = collation, .base = getBaseType(type)};
  get_typlenbyval(result.base, &result.length, &result.by_value);
  result.stored_as_text = !has_portable_bytes(result.base);
  return result;
}

ValueType value_type_of(const Expr* expression) {
  const auto* node = reinterpret_cast<const Node*>(expression);
  return value_type(exprType(node), exprTypmod(node), exprCollation(node));
}

bool is_storable(const ValueType& type) {
  return !type.stored_as_text || !any_part_of_type(type.base, type.typmod, refuses_text_input);
}

engine::Word import_value(const ValueType& type, Datum value, engine::Arena& arena) {
  if (type.by_value) return sign_extend(type, value);
  if (type.length == -2) {
    const std::size_t size = std::strlen(DatumGetCString(value)) + 1;
    return engine::to_word(std::memcpy(arena.allocate<char>(size), DatumGetCString(value), size));
  }
  const engine::Word flat = flatten(type, value);
  const engine::Layout layout = type.layout();
  const engine::Word copy =
      engine::value_from_bytes(layout, engine::value_bytes(layout, flat), arena);
  free_if_copy(type, flat, value);
  return copy;
}

engine::Word word_by_reference(const ValueType& type, Datum value, engine::Arena& arena) {
  return call([&] { return import_value(type, value, arena); });
}

engine::Word to_stored(const ValueType& type, Datum value) {
  if (!type.stored_as_text) return flatten(type, value);
  return CStringGetTextDatum(to_text_form(type, value));
}

Datum from_stored(const ValueType& type, engine::Word stored) {
  return type.stored_as_text ? parse(type, engine::payload(stored)) : stored;
}

void save_value(const ValueType& type, Datum value, engine::ByteWriter& out) {
  if (type.stored_as_text) {
    out.sized(to_text_form(type, value));
  } else if (type.by_value) {
    out.signed_varint(static_cast<std::int64_t>(sign_extend(type, value)));
  } else if (type.length > 0) {
    out.raw({DatumGetPointer(value), static_cast<std::size_t>(type.length)});
  } else {
    const Datum flat = flatten(type, value);
    out.sized(engine::payload(flat));
    free_if_copy(type, flat, value);
  }
}

Datum load_value(const ValueType& type, engine::ByteReader& in) {
  if (type.stored_as_text) return parse(type, in.sized());
  if (type.by_value) return sign_extend(type, static_cast<Datum>(in.signed_varint()));
  if (type.length > 0) {
    const std::string_view bytes = in.raw(static_cast<std::size_t>(type.length));
    return PointerGetDatum(std::memcpy(palloc(bytes.size()), bytes.data(), bytes.size()));
  }
  const std::string_view bytes = in.sized();
  return engine::write_varlena(static_cast<char*>(palloc(VARHDRSZ + bytes.size())), bytes);
}

}  // namespace weir::pg
