// test/integration/test_kernels.py reads the F_ names below, and checks each against the server.
#include "pg/kernel_catalog.h"

#include <algorithm>

extern "C" {
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace weir::pg {
namespace {

using engine::Operation;
using engine::Scalar;

std::optional<Operation> operation_of(Oid function) {
  using enum Operation;
  const auto among = [&](std::initializer_list<Oid> functions) {
    return std::find(functions.begin(), functions.end(), function) != functions.end();
  };
  // Unary plus counts as a cast, to the same type.
  // clang-format off
  if (among({F_INT2EQ, F_INT4EQ, F_INT8EQ, F_INT24EQ, F_INT42EQ, F_INT28EQ, F_INT82EQ, F_INT48EQ,
             F_INT84EQ, F_FLOAT4EQ, F_FLOAT8EQ, F_FLOAT48EQ, F_FLOAT84EQ, F_BOOLEQ, F_DATE_EQ,
             F_TIME_EQ, F_TIMESTAMP_EQ, F_TIMESTAMPTZ_EQ, F_NUMERIC_EQ, F_TEXTEQ, F_BYTEAEQ})) {
    return kEqual;
  }
  if (among({F_INT2NE, F_INT4NE, F_INT8NE, F_INT24NE, F_INT42NE, F_INT28NE, F_INT82NE, F_INT48NE,
             F_INT84NE, F_FLOAT4NE, F_FLOAT8NE, F_FLOAT48NE, F_FLOAT84NE, F_BOOLNE, F_DATE_NE,
             F_TIME_NE, F_TIMESTAMP_NE, F_TIMESTAMPTZ_NE, F_NUMERIC_NE, F_TEXTNE, F_BYTEANE})) {
    return kNotEqual;
  }
  if (among({F_INT2LT, F_INT4LT, F_INT8LT, F_INT24LT, F_INT42LT, F_INT28LT, F_INT82LT, F_INT48LT,
             F_INT84LT, F_FLOAT4LT, F_FLOAT8LT, F_FLOAT48LT, F_FLOAT84LT, F_BOOLLT, F_DATE_LT,
             F_TIME_LT, F_TIMESTAMP_LT, F_TIMESTAMPTZ_LT, F_NUMERIC_LT})) {
    return kLess;
  }
  if (among({F_INT2LE, F_INT4LE, F_INT8LE, F_INT24LE, F_INT42LE, F_INT28LE, F_INT82LE, F_INT48LE,
             F_INT84LE, F_FLOAT4LE, F_FLOAT8LE, F_FLOAT48LE, F_FLOAT84LE, F_BOOLLE, F_DATE_LE,
             F_TIME_LE, F_TIMESTAMP_LE, F_TIMESTAMPTZ_LE, F_NUMERIC_LE})) {
    return kLessOrEqual;
  }
  if (among({F_INT2GT, F_INT4GT, F_INT8GT, F_INT24GT, F_INT42GT, F_INT28GT, F_INT82GT, F_INT48GT,
             F_INT84GT, F_FLOAT4GT, F_FLOAT8GT, F_FLOAT48GT, F_FLOAT84GT, F_BOOLGT, F_DATE_GT,
             F_TIME_GT, F_TIMESTAMP_GT, F_TIMESTAMPTZ_GT, F_NUMERIC_GT})) {
    return kGreater;
  }
  if (among({F_INT2GE, F_INT4GE, F_INT8GE, F_INT24GE, F_INT42GE, F_INT28GE, F_INT82GE, F_INT48GE,
             F_INT84GE, F_FLOAT4GE, F_FLOAT8GE, F_FLOAT48GE, F_FLOAT84GE, F_BOOLGE, F_DATE_GE,
             F_TIME_GE, F_TIMESTAMP_GE, F_TIMESTAMPTZ_GE, F_NUMERIC_GE})) {
    return kGreaterOrEqual;
  }
  if (among({F_INT2PL, F_INT4PL, F_INT8PL, F_INT24PL, F_INT42PL, F_INT28PL, F_INT82PL, F_INT48PL,
             F_INT84PL, F_FLOAT4PL, F_FLOAT8PL, F_FLOAT48PL, F_FLOAT84PL, F_NUMERIC_ADD})) {
    return kAdd;
  }
  if (among({F_INT2MI, F_INT4MI, F_INT8MI, F_INT24MI, F_INT42MI, F_INT28MI, F_INT82MI, F_INT48MI,
             F_INT84MI, F_FLOAT4MI, F_FLOAT8MI, F_FLOAT48MI, F_FLOAT84MI, F_NUMERIC_SUB})) {
    return kSubtract;
  }
  if (among({F_INT2MUL, F_INT4MUL, F_INT8MUL, F_INT24MUL, F_INT42MUL, F_INT28MUL, F_INT82MUL,
             F_INT48MUL, F_INT84MUL, F_FLOAT4MUL, F_FLOAT8MUL, F_FLOAT48MUL, F_FLOAT84MUL,
             F_NUMERIC_MUL})) {
    return kMultiply;
  }
  if (among({F_INT2DIV, F_INT4DIV, F_INT8DIV, F_INT24DIV, F_INT42DIV, F_INT28DIV, F_INT82DIV,
             F_INT48DIV, F_INT84DIV, F_FLOAT4DIV, F_FLOAT8DIV, F_FLOAT48DIV, F_FLOAT84DIV})) {
    return kDivide;
  }
  if (among({F_INT2MOD, F_INT4MOD, F_INT8MOD, F_MOD_INT2_INT2, F_MOD_INT4_INT4, F_MOD_INT8_INT8})) {
    return kModulo;
  }
  if (among({F_INT2AND, F_INT4AND, F_INT8AND})) return kBitAnd;
  if (among({F_INT2OR, F_INT4OR, F_INT8OR})) return kBitOr;
  if (among({F_INT2XOR, F_INT4XOR, F_INT8XOR})) return kBitXor;
  if (among({F_INT2NOT, F_INT4NOT, F_INT8NOT})) return kBitNot;
  if (among({F_INT2SHL, F_INT4SHL, F_INT8SHL})) return kShiftLeft;
  if (among({F_INT2SHR, F_INT4SHR, F_INT8SHR})) return kShiftRight;
  if (among({F_INT2UM, F_INT4UM, F_INT8UM, F_FLOAT4UM, F_FLOAT8UM})) return kNegate;
  if (among({F_INT2ABS, F_INT4ABS, F_INT8ABS, F_FLOAT4ABS, F_FLOAT8ABS, F_ABS_INT2, F_ABS_INT4,
             F_ABS_INT8, F_ABS_FLOAT4, F_ABS_FLOAT8})) {
    return kAbsolute;
  }
  if (among({F_BOOL_INT4})) return kIsNonZero;
  if (among({F_INT2_INT4, F_INT2_INT8, F_INT2_FLOAT4, F_INT2_FLOAT8, F_INT4_INT2, F_INT4_INT8,
             F_INT4_FLOAT4, F_INT4_FLOAT8, F_INT8_INT2, F_INT8_INT4, F_INT8_FLOAT4, F_INT8_FLOAT8,
             F_FLOAT4_INT2, F_FLOAT4_INT4, F_FLOAT4_INT8, F_FLOAT4_FLOAT8, F_FLOAT8_INT2,
             F_FLOAT8_INT4, F_FLOAT8_INT8, F_FLOAT8_FLOAT4, F_INT4_BOOL, F_INT2UP, F_INT4UP,
             F_INT8UP, F_FLOAT4UP, F_FLOAT8UP, F_NUMERIC_INT2, F_NUMERIC_INT4, F_NUMERIC_INT8,
             F_INT2_NUMERIC, F_INT4_NUMERIC, F_INT8_NUMERIC, F_FLOAT8_NUMERIC})) {
    return kCast;
  }
  // clang-format on
  return std::nullopt;
}

}  // namespace

Scalar scalar_of(Oid type) {
  switch (type) {
    case BOOLOID:
    case INT2OID:
      return Scalar::kInt16;
    case INT4OID:
    case DATEOID:
      return Scalar::kInt32;
    case INT8OID:
    case TIMEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      return Scalar::kInt64;
    case FLOAT4OID:
      return Scalar::kFloat;
    case FLOAT8OID:
      return Scalar::kDouble;
    case NUMERICOID:
      return Scalar::kNumeric;
    case TEXTOID:
    case BYTEAOID:
      return Scalar::kBytes;
    default:
      elog(ERROR, "no kernel takes type %u", type);
  }
}

std::optional<engine::Signature> kernel_signature(Oid function, Oid collation) {
  const std::optional<Operation> operation = operation_of(function);
  if (!operation) return std::nullopt;

  Oid* arguments = nullptr;
  int count = 0;
  const Oid result = get_func_signature(function, &arguments, &count);
  const Oid left = arguments[0];
  const Oid right = arguments[count - 1];
  pfree(arguments);

  // Comparing text without a collation is an error, which the server's function raises.
  if (left == TEXTOID && !(OidIsValid(collation) && get_collation_isdeterministic(collation))) {
    return std::nullopt;
  }
  return engine::Signature{*operation, scalar_of(left), scalar_of(right), scalar_of(result)};
}

}  // namespace weir::pg
