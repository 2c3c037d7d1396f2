#include "pg/synopsis/sketch_types.h"

#include <algorithm>

#include "engine/synopsis/bloom_filter.h"
#include "engine/synopsis/count_min.h"
#include "engine/synopsis/hyperloglog.h"
#include "engine/synopsis/reservoir.h"
#include "engine/synopsis/tdigest.h"
#include "engine/synopsis/wavelet.h"
#include "engine/value_bytes.h"
#include "pg/synopsis/value_parts.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace weir::pg {
namespace {

struct SketchType {
  std::string_view name;
  const engine::SketchKind* kind;
};

constexpr auto kSketchTypes = std::to_array<SketchType>({{"hll", &engine::kHyperLogLog},
                                                         {"tdigest", &engine::kTDigest},
                                                         {"count_min", &engine::kCountMin},
                                                         {"bloom", &engine::kBloomFilter},
                                                         {"reservoir", &engine::kReservoir},
                                                         {"histogram", &engine::kHistogram},
                                                         {"wavelet", &engine::kWavelet}});

[[noreturn]] void refuse_sketch(const engine::SketchKind& kind, int sqlstate, const char* cause) {
  const SketchType* type = std::ranges::find(kSketchTypes, &kind, &SketchType::kind);
  ereport(ERROR, errcode(sqlstate),
          errmsg("invalid value of type weir.%s: %s", type->name.data(), cause),
          errhint("Use a value that pg_weir wrote, whole and unchanged."));
}

// Reads the value, for its errors.
Datum checked(Datum value, const engine::SketchKind& kind) {
  read_sketch(engine::payload(value), kind);
  return value;
}

}  // namespace

const engine::SketchKind& kind_of_sketch_type(Oid type) {
  HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(getBaseType(type)));
  const std::string_view name = NameStr(reinterpret_cast<Form_pg_type>(GETSTRUCT(row))->typname);
  const SketchType* found = std::ranges::find(kSketchTypes, name, &SketchType::name);
  ReleaseSysCache(row);
  if (found == kSketchTypes.end()) elog(ERROR, "type %u is not that of a sketch", type);
  return *found->kind;
}

engine::SketchPtr read_sketch(std::string_view bytes, const engine::SketchKind& kind) {
  try {
    return engine::read_published(bytes, kind, std::pmr::new_delete_resource());
  } catch (const engine::CorruptData& error) {
    call([&] { refuse_sketch(kind, ERRCODE_INVALID_BINARY_REPRESENTATION, error.what()); });
    throw;
  }
}

void throw_as_server_error(const engine::SketchError& error) {
  using Cause = engine::SketchError::Cause;
  call([&] {
    ereport(ERROR,
            errcode(error.cause == Cause::kValue ? ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE
                                                 : ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s", error.what()),
            error.cause == Cause::kValue ? errhint("Leave such rows out, with WHERE or FILTER.")
            : error.cause == Cause::kUnlike
                ? errhint("All that goes into one sketch, or is looked up in it, must have the "
                          "same parameters and the same kind of type.")
                : 0);
  });
  pg_unreachable();
}

// The text form is that of a bytea, in hexadecimal.
WEIR_SQL_FUNCTION(weir_sketch_in) {
  const engine::SketchKind& kind = kind_of_sketch_type(get_func_rettype(fcinfo->flinfo->fn_oid));
  const char* text = PG_GETARG_CSTRING(0);
  const std::size_t length = strlen(text);
  if (strncmp(text, "\\x", 2) != 0 || length % 2 != 0 ||
      strspn(text + 2, "0123456789abcdefABCDEF") != length - 2) {
    refuse_sketch(kind, ERRCODE_INVALID_TEXT_REPRESENTATION,
                  "it is not \\x and pairs of hexadecimal digits");
  }
  return checked(DirectFunctionCall1(byteain, CStringGetDatum(text)), kind);
}

WEIR_SQL_FUNCTION(weir_sketch_out) {
  const std::string_view bytes = flat_payload(PG_GETARG_DATUM(0));
  char* text = static_cast<char*>(palloc(2 * bytes.size() + 3));
  text[0] = '\\';
  text[1] = 'x';
  text[2 + hex_encode(bytes.data(), bytes.size(), text + 2)] = '\0';
  PG_RETURN_CSTRING(text);
}

WEIR_SQL_FUNCTION(weir_sketch_receive) {
  const engine::SketchKind& kind = kind_of_sketch_type(get_func_rettype(fcinfo->flinfo->fn_oid));
  return checked(DirectFunctionCall1(bytearecv, PG_GETARG_DATUM(0)), kind);
}

}  // namespace weir::pg
