// The functions that weir.combine() is rewritten to; see combine_rewrite.h and combiner.h.

#include <algorithm>
#include <bit>

#include "pg/rows.h"
#include "runtime/functions/combiner.h"

extern "C" {
#include "lib/stringinfo.h"
#include "utils/datum.h"
}

namespace weir::runtime {
namespace {

// Parts are condensed at this size, or at twice the size that they had after the last time.
constexpr int kCondensedAbove = 900;

struct Gathered {
  StringInfoData parts;
  int limit;
};

Combiner& combiner_of(FunctionCallInfo fcinfo, int argument) {
  FmgrInfo* function = fcinfo->flinfo;
  if (function->fn_extra == nullptr) {
    if (PG_ARGISNULL(argument)) throw std::logic_error("only weir.combine() may call this");
    const auto id = std::bit_cast<CallId>(PG_GETARG_DATUM(argument));
    function->fn_extra = pg::owned_by(function->fn_mcxt, std::make_unique<Combiner>(id));
  }
  return *static_cast<Combiner*>(function->fn_extra);
}

std::string_view bytes_at(FunctionCallInfo fcinfo, int argument) {
  if (PG_ARGISNULL(argument)) return {};
  return pg::call([&] { return pg::bytes_of(PG_GETARG_DATUM(argument)); });
}

// Raises.
Gathered* start_gathering(FunctionCallInfo fcinfo) {
  MemoryContext memory = nullptr;
  if (AggCheckCallContext(fcinfo, &memory) == 0) elog(ERROR, "not called as an aggregate");
  MemoryContext previous = MemoryContextSwitchTo(memory);
  auto* gathered = pg::make(Gathered{{}, kCondensedAbove});
  initStringInfo(&gathered->parts);
  MemoryContextSwitchTo(previous);
  return gathered;
}

std::string_view bytes_in(const StringInfoData& buffer) {
  return {buffer.data, static_cast<std::size_t>(buffer.len)};
}

void append(StringInfoData& buffer, std::string_view bytes) {
  pg::call([&] { appendBinaryStringInfo(&buffer, bytes.data(), static_cast<int>(bytes.size())); });
}

}  // namespace

WEIR_SQL_FUNCTION(weir_combine_refused) {
  refuse_combine("its argument here",
                 "Call it on a column of a continuous view, with no stream in the same FROM. A "
                 "set-returning SQL function that calls it must be VOLATILE, so that it is not "
                 "inlined.");
}

WEIR_SQL_FUNCTION(weir_parts) {
  const std::string_view parts = combiner_of(fcinfo, 0).parts_of(bytes_at(fcinfo, 1));
  return pg::call([&] { return pg::bytea_datum(parts).value; });
}

WEIR_SQL_FUNCTION(weir_gather_step) {
  Combiner& combiner = combiner_of(fcinfo, 1);
  Gathered* gathered = PG_ARGISNULL(0) ? pg::call([&] { return start_gathering(fcinfo); })
                                       : reinterpret_cast<Gathered*>(PG_GETARG_POINTER(0));
  StringInfoData& parts = gathered->parts;
  if (!PG_ARGISNULL(2)) append(parts, bytes_at(fcinfo, 2));
  if (combiner.merges() && parts.len > gathered->limit) {
    const std::string_view condensed = combiner.condense(bytes_in(parts));
    resetStringInfo(&parts);
    append(parts, condensed);
    gathered->limit = std::max(kCondensedAbove, 2 * parts.len);
  }
  return PointerGetDatum(gathered);
}

WEIR_SQL_FUNCTION(weir_gather_end) {
  return pg::bytea_datum(bytes_in(reinterpret_cast<Gathered*>(PG_GETARG_POINTER(0))->parts)).value;
}

WEIR_SQL_FUNCTION(weir_combined) {
  Combiner& combiner = combiner_of(fcinfo, 0);
  const NullableDatum value = combiner.finish(bytes_at(fcinfo, 1));
  if (value.isnull) PG_RETURN_NULL();
  return datumCopy(value.value, combiner.type().by_value, combiner.type().length);
}

}  // namespace weir::runtime
