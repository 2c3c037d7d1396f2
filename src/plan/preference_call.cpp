#include "plan/preference_call.h"

#include <algorithm>

#include "engine/ranking/preference.h"
#include "pg/nodes.h"
#include "plan/conditions.h"
#include "plan/level.h"
#include "plan/query_parts.h"
#include "plan/stored_values.h"
#include "plan/window_call.h"

extern "C" {
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_oper.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::plan {
namespace {

Expr* cast(Expr* value, Oid type) {
  return pg::as<Expr>(coerce_to_target_type(nullptr, pg::as(value), exprType(pg::as(value)), type,
                                            -1, COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1));
}

Expr* apply(const char* name, const Expr* left, const Expr* right) {
  List* qualified = list_make2(makeString(pstrdup("pg_catalog")), makeString(pstrdup(name)));
  return make_op(make_parsestate(nullptr), qualified, pg::as(pg::copy(left)),
                 pg::as(pg::copy(right)), nullptr, -1);
}

// One in which the difference of any two values fits, or InvalidOid if they have none.
Oid type_for_differences(Oid type) {
  switch (type) {
    case INT2OID:
    case INT4OID:
      return INT8OID;
    case INT8OID:
    case MONEYOID:
      return NUMERICOID;
    case FLOAT4OID:
      return FLOAT8OID;
    case DATEOID:
    case FLOAT8OID:
    case NUMERICOID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
    case INTERVALOID:
    case POINTOID:
      return type;
    default:
      return InvalidOid;
  }
}

// The server refuses to subtract an infinite time. It is as far as can be, and so gives a null.
Expr* difference(Expr* greater, Expr* lesser) {
  const Oid type = exprType(pg::as(greater));
  const Oid test = type == DATEOID          ? F_ISFINITE_DATE
                   : type == TIMESTAMPOID   ? F_ISFINITE_TIMESTAMP
                   : type == TIMESTAMPTZOID ? F_ISFINITE_TIMESTAMPTZ
                                            : InvalidOid;
  if (!OidIsValid(test)) return apply("-", greater, lesser);
  List* tests =
      list_make2(call_function(test, list_make1(greater)), call_function(test, list_make1(lesser)));
  return only_where(make_andclause(tests), apply("-", greater, lesser));
}

Expr* distance_between(Expr* value, Expr* low, Expr* high) {
  Expr* below = difference(low, value);
  Expr* zero =
      pg::as<Expr>(makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum("0"), false, false));
  Expr* is_inside = make_andclause(list_make2(apply(">=", value, low), apply("<=", value, high)));
  return choice(apply("<", value, low), below,
                choice(apply(">", value, high), difference(value, high),
                       only_where(is_inside, cast(zero, exprType(pg::as(below))))));
}

// How far a value is outside its bounds, which may come in either order. For points, they are the
// corners of a box.
Expr* distance(const FuncExpr* call, ParseState* errors) {
  const std::span<Expr*> written = pg::each<Expr>(call->args);
  const Oid type = type_for_differences(getBaseType(exprType(pg::as(written[0]))));
  if (!OidIsValid(type)) {
    ereport(
        ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
        errmsg("values of type %s have no distance", format_type_be(exprType(pg::as(written[0])))),
        errhint("AROUND and BETWEEN take numbers, times and points. For other types, use IN or "
                "LAYERED."),
        parser_errposition(errors, call->location));
  }
  if (contain_volatile_functions(pg::as(call->args))) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a volatile function is not supported in AROUND or BETWEEN"),
            errhint("Compute its value in a subquery."),
            parser_errposition(errors, call->location));
  }
  Expr* value = cast(written[0], type);
  Expr* low = cast(written[1], type);
  Expr* high = cast(written[2], type);
  if (type == POINTOID) {
    return equal(low, high)
               ? apply("<->", value, low)
               : apply("<->", value, call_function(F_BOX_POINT_POINT, list_make2(low, high)));
  }
  if (equal(low, high)) return distance_between(value, low, high);
  return choice(apply(">", low, high), distance_between(value, high, low),
                distance_between(value, low, high));
}

Expr* score_of(Expr* written, ParseState* errors) {
  if (is_call_of(pg::as(written), "distance")) return distance(pg::as<FuncExpr>(written), errors);
  const Oid type = exprType(pg::as(written));
  if (!OidIsValid(lookup_type_cache(getBaseType(type), TYPECACHE_LT_OPR)->lt_opr)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
            errmsg("values of type %s have no order", format_type_be(type)),
            errhint("LOWEST and HIGHEST need a type that ORDER BY takes."),
            parser_errposition(errors, exprLocation(pg::as(written))));
  }
  return written;
}

void add_keys(PreferenceCall& call, Expr* written, ParseState* errors) {
  auto add = [&](Expr* field) {
    if (IsA(field, Const)) return field;
    ParseCallbackState callback;
    setup_parser_errposition_callback(&callback, errors, exprLocation(pg::as(field)));
    grouping_clause(exprType(pg::as(field)));
    cancel_parser_errposition_callback(&callback);
    call.keys = lappend(call.keys, field);
    return field;
  };
  map_fields(written, add);
}

}  // namespace

FuncExpr* preference_in(const Query* query) {
  if (query->commandType != CMD_SELECT || query->jointree == nullptr) return nullptr;
  for (Node* term : pg::each<Node>(conjuncts_of(query->jointree->quals))) {
    if (is_call_of(term, "preferring")) return pg::as<FuncExpr>(term);
  }
  return nullptr;
}

FuncExpr* take_preference(Query* query) {
  FuncExpr* call = preference_in(query);
  if (call == nullptr) return nullptr;
  List* others = list_delete_ptr(conjuncts_of(query->jointree->quals), call);
  query->jointree->quals = others == NIL ? nullptr : pg::as(make_ands_explicit(others));
  return call;
}

PreferenceCall read_preference(const FuncExpr* call, ParseState* errors) {
  const std::span<Expr*> arguments = pg::each<Expr>(call->args);
  const char* shape = text_constant(arguments[0]) == nullptr ? "" : text_constant(arguments[0]);
  const std::size_t scores = pg::entry([&] {
    const std::optional<engine::Preference> preference = engine::Preference::of_shape(shape);
    return preference ? preference->scores() : 0;
  });
  const std::size_t first_key = 2 + scores;
  if (scores == 0 || first_key > arguments.size()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the arguments of weir_internal.preferring() are malformed"),
            errhint("Write a PREFERRING clause."), parser_errposition(errors, call->location));
  }

  PreferenceCall result{shape};
  Expr* top = arguments[1];
  if (!IsA(top, Const) || !pg::as<Const>(top)->constisnull) result.top = top;
  if (contain_volatile_functions(pg::as(top)) || contain_vars_of_level(pg::as(top), 0)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
            errmsg("TOP must be the same for all rows"),
            parser_errposition(errors, exprLocation(pg::as(top))));
  }
  for (Expr* score : arguments.subspan(2, scores))
    result.scores = lappend(result.scores, score_of(score, errors));
  for (Expr* key : arguments.subspan(first_key)) add_keys(result, key, errors);
  return result;
}

int64 checked_top(int64 top) {
  if (top < 0)
    ereport(ERROR, errcode(ERRCODE_INVALID_ROW_COUNT_IN_LIMIT_CLAUSE),
            errmsg("TOP must not be negative"));
  return top;
}

}  // namespace weir::plan
