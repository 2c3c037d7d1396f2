#include "pg/key_type.h"

#include <optional>

extern "C" {
#include "access/nbtree.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/typcache.h"
}

namespace weir::pg {
namespace {

// It is the operator's function that decides, not the type: a type may have several notions of
// equality, and several types share one function.
std::optional<KeyMethod> built_in_method(Oid function, Oid collation) {
  switch (function) {
    case F_BOOLEQ:
    case F_CHAREQ:
    case F_INT2EQ:
    case F_INT4EQ:
    case F_INT8EQ:
    case F_INT24EQ:
    case F_INT28EQ:
    case F_INT42EQ:
    case F_INT48EQ:
    case F_INT82EQ:
    case F_INT84EQ:
    case F_OIDEQ:
    case F_XIDEQ:
    case F_XID8EQ:
    case F_CIDEQ:
    case F_ENUM_EQ:
    case F_CASH_EQ:
    case F_PG_LSN_EQ:
    case F_DATE_EQ:
    case F_TIME_EQ:
    case F_TIMESTAMP_EQ:
    case F_TIMESTAMPTZ_EQ:
      return KeyMethod::kWord;
    case F_FLOAT4EQ:
      return KeyMethod::kFloat4;
    case F_FLOAT8EQ:
      return KeyMethod::kFloat8;
    case F_BYTEAEQ:
    case F_UUID_EQ:
    case F_MACADDR_EQ:
    case F_MACADDR8_EQ:
    case F_TIDEQ:
      return KeyMethod::kBytes;
    case F_TEXTEQ:
      // Without a collation it is left to the server, which has an error for that.
      if (OidIsValid(collation) && get_collation_isdeterministic(collation))
        return KeyMethod::kBytes;
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

Oid hash_function(const KeyType& key) {
  // The operators of arrays, records and ranges have hash functions that fail unless what is inside
  // can be hashed too. The type cache has looked into that for a type's default operator.
  const TypeCacheEntry* entry =
      lookup_type_cache(key.value.base, TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC);
  if (entry->eq_opr == key.equality) return entry->hash_proc;

  Oid left = InvalidOid;
  Oid right = InvalidOid;
  if (!op_hashjoinable(key.equality, key.value.base)) return InvalidOid;
  return get_op_hash_functions(key.equality, &left, &right) ? left : InvalidOid;
}

Oid order_function(Oid equality, Oid operand) {
  List* families = get_mergejoin_opfamilies(equality);
  const Oid family = families == NIL ? InvalidOid : linitial_oid(families);
  list_free(families);
  return get_opfamily_proc(family, operand, operand, BTORDER_PROC);
}

}  // namespace

KeyComparison choose_key_comparison(const KeyType& key) {
  const Oid collation = key.value.collation;
  const Oid function = get_opcode(key.equality);
  if (const auto method = built_in_method(function, collation)) return {.method = *method};

  Oid left = InvalidOid;
  Oid right = InvalidOid;
  op_input_types(key.equality, &left, &right);
  if (left == right) {
    if (const Oid hash = hash_function(key); OidIsValid(hash)) {
      return {KeyMethod::kHashed, collation, hash, function};
    }
    if (const Oid order = order_function(key.equality, left); OidIsValid(order)) {
      return {KeyMethod::kOrdered, collation, InvalidOid, order};
    }
  }
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot compare keys of type %s by operator %s", format_type_be(key.value.type),
                 format_operator(key.equality)),
          errdetail("The operator must take one type on both sides, and be the equality of a hash "
                    "or btree operator class."),
          errhint("Cast the key to a type that has such an operator."));
}

}  // namespace weir::pg
