#include "plan/stored_values.h"

#include "plan/sources.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::plan {

bool can_store(const pg::ValueType& type) {
  return pg::is_storable(type) && get_typtype(type.type) != TYPTYPE_PSEUDO;
}

pg::ValueType storable_type(Expr* expression, const char* role) {
  const pg::ValueType type = pg::value_type_of(expression);
  if (!can_store(type)) {
    refuse(psprintf("%s of type %s", role, format_type_be(type.type)),
           "Its values have to be stored. Cast it to a named type, or use to_jsonb().");
  }
  return type;
}

pg::ValueType storable_input(const AggregateCall& call, Expr* input) {
  return storable_type(input,
                       psprintf("an argument of %s()", get_func_name(call.aggref->aggfnoid)));
}

pg::KeyType key_type(Expr* expression, const char* role) {
  const pg::ValueType type = storable_type(expression, role);
  const Oid equality = lookup_type_cache(type.base, TYPECACHE_EQ_OPR)->eq_opr;
  if (!OidIsValid(equality)) {
    ereport(
        ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
        errmsg("could not identify an equality operator for type %s", format_type_be(type.type)));
  }
  return {type, equality};
}

void check_equality(const SortGroupClause* clause, Expr* expression) {
  const Oid type = getBaseType(exprType(pg::as(expression)));
  if (clause->eqop != lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr) {
    refuse("grouping by an equality other than the type's own", "Leave out ORDER BY ... USING.");
  }
}

// mode() can, in the type's own order. The percentiles also need every value to fit a btree.
bool can_use_counts(const Aggref* aggref) {
  if (aggref->aggkind != AGGKIND_ORDERED_SET || aggref->aggfnoid >= FirstGenbkiObjectId)
    return false;
  const pg::ValueType value = pg::value_type_of(pg::each<TargetEntry>(aggref->args)[0]->expr);
  const TypeCacheEntry* type = lookup_type_cache(value.base, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
  const Oid order = pg::each<SortGroupClause>(aggref->aggorder)[0]->sortop;
  const bool is_short = (value.length > 0 && value.length <= NAMEDATALEN) ||
                        (value.type == NUMERICOID && value.typmod >= 0);
  return (order == type->lt_opr || order == type->gt_opr) && value.type != RECORDOID &&
         (aggref->aggfnoid == F_MODE || is_short);
}

void choose_retracting_methods(Grouping& grouping) {
  for (AggregateCall& call : grouping.aggregates) {
    if (call.aggref == nullptr || call.method == pg::AggregateMethod::kCounts ||
        (call.method == pg::AggregateMethod::kKernel && pg::can_retract(call.aggref))) {
      continue;
    }
    call.method = pg::AggregateMethod::kTree;
    for (Expr* input : pg::each<Expr>(call.inputs)) storable_input(call, input);
  }
}

}  // namespace weir::plan
