// Built-in aggregates are known by name here, which covers the variants that later versions of the
// server add.
#include "pg/aggregate_definition.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "pg/aggregates.h"
#include "pg/compat.h"
#include "pg/nodes.h"
#include "pg/synopsis/synopsis.h"

extern "C" {
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "parser/parse_agg.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace weir::pg {
namespace {

HeapTuple find_row(SysCacheIdentifier cache, const Aggref* aggref) {
  HeapTuple row = SearchSysCache1(cache, ObjectIdGetDatum(aggref->aggfnoid));
  if (row == nullptr) elog(ERROR, "cache lookup failed for aggregate %u", aggref->aggfnoid);
  return row;
}

void check_execute(Oid function, Oid role, ObjectType kind) {
  const AclResult result = check_function_acl(function, role, ACL_EXECUTE);
  if (result != ACLCHECK_OK) aclcheck_error(result, kind, get_func_name(function));
  InvokeFunctionExecuteHook(function);
}

// Empty if the aggregate is not built in.
std::string_view built_in_name(const Aggref* aggref) {
  const char* name = is_built_in(aggref) ? get_func_name(aggref->aggfnoid) : nullptr;
  return name == nullptr ? "" : name;
}

template <typename T>
bool is_one_of(T value, std::initializer_list<std::type_identity_t<T>> values) {
  return std::ranges::find(values, value) != values.end();
}

bool is_variance(std::string_view name) {
  return name.starts_with("var") || name.starts_with("stddev");
}

// Types whose equal values are identical.
bool is_discrete(Oid type) {
  return is_one_of(type, {INT2OID, INT4OID, INT8OID, MONEYOID, DATEOID, TIMEOID, TIMESTAMPOID,
                          TIMESTAMPTZOID, OIDOID, TIDOID, XID8OID, PG_LSNOID, BYTEAOID}) ||
         type_is_enum(type);
}

}  // namespace

AggregateDefinition define_aggregate(const Aggref* aggref) {
  HeapTuple row = find_row(AGGFNOID, aggref);
  const auto* form = reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(row));
  AggregateDefinition definition{.transition = form->aggtransfn,
                                 .final = form->aggfinalfn,
                                 .combine = form->aggcombinefn,
                                 .serialize = form->aggserialfn,
                                 .deserialize = form->aggdeserialfn,
                                 .final_takes_extra = form->aggfinalextra,
                                 .state_type = form->aggtranstype};
  bool is_null = false;
  const Datum initial = SysCacheGetAttr(AGGFNOID, row, Anum_pg_aggregate_agginitval, &is_null);
  if (!is_null) definition.initial_value = TextDatumGetCString(initial);
  ReleaseSysCache(row);

  Oid* types = definition.argument_types.data();
  definition.arguments = get_aggregate_argtypes(as<Aggref>(aggref), types);
  definition.direct_arguments = list_length(aggref->aggdirectargs);
  definition.state_type = resolve_aggregate_transtype(aggref->aggfnoid, definition.state_type,
                                                      types, definition.arguments);
  return definition;
}

void check_aggregate_privileges(const Aggref* aggref, const AggregateDefinition& definition) {
  check_execute(aggref->aggfnoid, GetUserId(), OBJECT_AGGREGATE);
  HeapTuple row = find_row(PROCOID, aggref);
  const Oid owner = reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->proowner;
  ReleaseSysCache(row);
  for (const Oid function : {definition.transition, definition.final, definition.combine,
                             definition.serialize, definition.deserialize}) {
    if (function != InvalidOid) check_execute(function, owner, OBJECT_FUNCTION);
  }
}

bool is_built_in(const Aggref* aggref) { return aggref->aggfnoid < FirstGenbkiObjectId; }

bool is_polymorphic(const Aggref* aggref) {
  Oid* types = nullptr;
  int count = 0;
  get_func_signature(aggref->aggfnoid, &types, &count);
  return std::any_of(types, types + count,
                     [](Oid type) { return get_typtype(type) == TYPTYPE_PSEUDO; });
}

List* input_order(const Aggref* aggref) {
  if (AGGKIND_IS_ORDERED_SET(aggref->aggkind)) return NIL;  // it does its own sorting
  // The keys of DISTINCT begin with those of ORDER BY.
  return aggref->aggdistinct != NIL ? aggref->aggdistinct : aggref->aggorder;
}

OrderDependence order_dependence(const Aggref* aggref) {
  if (const Synopsis* synopsis = find_synopsis(aggref)) return synopsis->order;
  const std::string_view name = built_in_name(aggref);
  const Oid type = aggref->aggtype;
  if (is_one_of(name, {"count", "regr_count", "bool_and", "bool_or", "every", "bit_and", "bit_or",
                       "bit_xor"})) {
    return OrderDependence::kNone;
  }
  if (is_one_of(name, {"sum", "avg", "corr"}) || is_variance(name) || name.starts_with("covar_") ||
      name.starts_with("regr_")) {
    return is_one_of(type, {FLOAT4OID, FLOAT8OID}) ? OrderDependence::kTiesOrRounding
                                                   : OrderDependence::kNone;
  }
  if (is_one_of(name, {"min", "max"})) {
    const bool exact_text = type == TEXTOID && aggref->inputcollid != InvalidOid &&
                            get_collation_isdeterministic(aggref->inputcollid);
    return exact_text || is_discrete(type) ? OrderDependence::kNone
                                           : OrderDependence::kTiesOrRounding;
  }
  return OrderDependence::kAny;
}

bool refuses_some_rows(const Aggref* aggref) {
  return aggref->aggfnoid == F_ARRAY_AGG_ANYARRAY || built_in_name(aggref).starts_with("json");
}

}  // namespace weir::pg
