// The SQL functions that ask a sketch a question.
#include <string>
#include <vector>

#include "engine/synopsis/bloom_filter.h"
#include "engine/synopsis/count_min.h"
#include "engine/synopsis/hyperloglog.h"
#include "engine/synopsis/reservoir.h"
#include "engine/synopsis/tdigest.h"
#include "engine/synopsis/wavelet.h"
#include "pg/memory.h"
#include "pg/synopsis/sketch_types.h"
#include "pg/synopsis/value_hash.h"
#include "pg/synopsis/value_parts.h"
#include "pg/utf8.h"

extern "C" {
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"
}

namespace weir::pg {
namespace {

// A function keeps the last sketch that it was given, as one is often asked about many rows. It is
// known again by its Datum's bytes, which for a large value in a table only say where that is.
struct Remembered {
  std::string datum;
  engine::SketchPtr sketch;
};

// For the functions whose second argument is looked up.
struct Probing : Remembered {
  ValueType type;
  std::optional<ValueHash> hash;
  std::string family;
  OwnedContext scratch{"pg_weir sketch lookup"};
  engine::Arena arena;
};

// All that follows raises and throws.

template <typename Memory>
Memory& memory_of(FunctionCallInfo fcinfo) {
  FmgrInfo* function = fcinfo->flinfo;
  if (function->fn_extra == nullptr)
    function->fn_extra = owned_by(function->fn_mcxt, std::make_unique<Memory>());
  return *static_cast<Memory*>(function->fn_extra);
}

// The first argument.
template <typename S, typename Memory = Remembered>
S& sketch_of(FunctionCallInfo fcinfo, const engine::SketchKind& kind) {
  Remembered& known = memory_of<Memory>(fcinfo);
  const char* start = DatumGetPointer(PG_GETARG_DATUM(0));
  const std::string_view datum(start, VARSIZE_ANY(start));
  if (!known.sketch || datum != known.datum || VARATT_IS_EXTERNAL_INDIRECT(start)) {
    const std::string_view bytes = flat_payload(PG_GETARG_DATUM(0));
    known.sketch.reset();
    known.datum = datum;
    known.sketch = read_sketch(bytes, kind);
  }
  return static_cast<S&>(*known.sketch);
}

// That of the second argument, which must be of the sketch's family.
std::uint64_t hash_of_probe(FunctionCallInfo fcinfo, const engine::Sketch& sketch) {
  auto& known = memory_of<Probing>(fcinfo);
  if (!known.hash) {
    known.type = value_type(get_fn_expr_argtype(fcinfo->flinfo, 1), -1, PG_GET_COLLATION());
    known.hash.emplace(known.type);
  }
  known.arena.reset();
  const engine::Word value = import_value(known.type, PG_GETARG_DATUM(1), known.arena);
  if (known.family.empty() || known.type.base == RECORDOID)
    known.family = known.hash->family(value);
  with_sketch_errors([&] { sketch.check_family(known.family); });
  return *known.hash->of({&value}, engine::all_rows(1), known.scratch.get(), known.arena);
}

}  // namespace

WEIR_SQL_FUNCTION(weir_hll_count) {
  PG_RETURN_INT64(sketch_of<engine::HyperLogLog>(fcinfo, engine::kHyperLogLog).count());
}

WEIR_SQL_FUNCTION(weir_tdigest_percentile) {
  auto& digest = sketch_of<engine::TDigest>(fcinfo, engine::kTDigest);
  PG_RETURN_FLOAT8(with_sketch_errors([&] { return digest.percentile(PG_GETARG_FLOAT8(1)); }));
}

WEIR_SQL_FUNCTION(weir_tdigest_rank) {
  auto& digest = sketch_of<engine::TDigest>(fcinfo, engine::kTDigest);
  PG_RETURN_FLOAT8(digest.share_up_to(PG_GETARG_FLOAT8(1)));
}

WEIR_SQL_FUNCTION(weir_count_min_estimate) {
  const auto& sketch = sketch_of<engine::CountMin, Probing>(fcinfo, engine::kCountMin);
  PG_RETURN_INT64(sketch.count(hash_of_probe(fcinfo, sketch)));
}

WEIR_SQL_FUNCTION(weir_bloom_contains) {
  const auto& filter = sketch_of<engine::BloomFilter, Probing>(fcinfo, engine::kBloomFilter);
  PG_RETURN_BOOL(filter.may_contain(hash_of_probe(fcinfo, filter)));
}

WEIR_SQL_FUNCTION(weir_reservoir_values) {
  const std::span values = sketch_of<engine::Reservoir>(fcinfo, engine::kReservoir).values();
  ArrayBuildState* array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
  for (const std::pmr::string& value : values) {
    // This also checks the bytes, which may be anybody's.
    const char* text = from_utf8(value);
    accumArrayResult(array, CStringGetTextDatum(text), false, TEXTOID, CurrentMemoryContext);
  }
  return makeArrayResult(array, CurrentMemoryContext);
}

WEIR_SQL_FUNCTION(weir_histogram_buckets) {
  InitMaterializedSRF(fcinfo, 0);
  const auto* result = reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  const auto buckets = sketch_of<engine::TDigest>(fcinfo, engine::kHistogram).buckets();
  call([&] {
    for (const engine::TDigest::Bucket& bucket : buckets) {
      std::array values{Float8GetDatum(bucket.low), Float8GetDatum(bucket.high),
                        Int64GetDatum(bucket.count)};
      std::array<bool, values.size()> nulls{};
      tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls.data());
    }
  });
  return 0;
}

WEIR_SQL_FUNCTION(weir_wavelet_sum) {
  const auto& wavelet = sketch_of<engine::Wavelet>(fcinfo, engine::kWavelet);
  PG_RETURN_FLOAT8(wavelet.sum(PG_GETARG_INT64(1), PG_GETARG_INT64(2)));
}

WEIR_SQL_FUNCTION(weir_wavelet_error) {
  PG_RETURN_FLOAT8(sketch_of<engine::Wavelet>(fcinfo, engine::kWavelet).error());
}

}  // namespace weir::pg
