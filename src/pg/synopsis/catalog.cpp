// The table of synopses, and the value of each.
#include <algorithm>
#include <vector>

#include "engine/synopsis/bloom_filter.h"
#include "engine/synopsis/count_min.h"
#include "engine/synopsis/decayed_mean.h"
#include "engine/synopsis/end_value.h"
#include "engine/synopsis/frequent_items.h"
#include "engine/synopsis/hyperloglog.h"
#include "engine/synopsis/reservoir.h"
#include "engine/synopsis/tdigest.h"
#include "engine/synopsis/wavelet.h"
#include "engine/value_bytes.h"
#include "pg/nodes.h"
#include "pg/synopsis/synopsis.h"

extern "C" {
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace weir::pg {
namespace {

using engine::Arena;
using engine::Sketch;
using engine::Word;
using Result = std::optional<Word>;

// The value whose stored bytes these are. It raises and throws.
Datum kept_value(const ValueType& type, std::string_view bytes, Arena& arena) {
  const engine::Layout layout = type.stored_layout();
  if (layout.kind != engine::Layout::Kind::kVarlena &&
      bytes.size() != (type.by_value ? sizeof(Word) : layout.width)) {
    throw engine::CorruptData("a kept value has the wrong length");
  }
  return from_stored(type, engine::value_from_bytes(layout, bytes, arena));
}

Result as_sketch(Sketch* sketch, const ValueType& /*type*/, MemoryContext /*scratch*/,
                 Arena& arena) {
  if (sketch == nullptr) return std::nullopt;
  const std::string bytes = engine::publish_sketch(*sketch);
  if (bytes.size() > engine::kMaxPayloadBytes) throw std::length_error("a sketch exceeds 1 GB");
  return engine::value_from_bytes({engine::Layout::Kind::kVarlena}, bytes, arena);
}

Result as_count(Sketch* sketch, const ValueType& /*type*/, MemoryContext /*scratch*/,
                Arena& /*arena*/) {
  return sketch == nullptr ? 0 : static_cast<engine::HyperLogLog*>(sketch)->count();
}

Result as_percentile(Sketch* sketch, const ValueType& /*type*/, MemoryContext /*scratch*/,
                     Arena& /*arena*/) {
  if (sketch == nullptr) return std::nullopt;
  return Float8GetDatum(static_cast<engine::TDigest*>(sketch)->percentile(sketch->parameters()[0]));
}

Result as_mean(Sketch* sketch, const ValueType& /*type*/, MemoryContext /*scratch*/,
               Arena& /*arena*/) {
  if (sketch == nullptr) return std::nullopt;
  return Float8GetDatum(static_cast<engine::DecayedMean*>(sketch)->mean());
}

Result as_end_value(Sketch* sketch, const ValueType& type, MemoryContext scratch, Arena& arena) {
  const auto bytes =
      sketch == nullptr ? std::nullopt : static_cast<engine::EndValue*>(sketch)->value();
  if (!bytes) return std::nullopt;
  if (!type.stored_as_text) return kept_value(type, *bytes, arena);
  return call_in(scratch,
                 [&] { return import_value(type, kept_value(type, *bytes, arena), arena); });
}

Result as_top_items(Sketch* sketch, const ValueType& type, MemoryContext scratch, Arena& arena) {
  if (sketch == nullptr) return std::nullopt;
  const auto items = static_cast<engine::FrequentItems*>(sketch)->top();
  return call_in(scratch, [&] {
    // to_jsonb() learns its argument's type from the expression that calls it.
    FmgrInfo convert;
    fmgr_info(F_TO_JSONB, &convert);
    convert.fn_expr =
        as(makeFuncExpr(F_TO_JSONB, JSONBOID, list_make1(makeNullConst(type.base, -1, InvalidOid)),
                        InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
    StringInfo text = makeStringInfo();
    for (const engine::FrequentItems::Item& item : items) {
      CHECK_FOR_INTERRUPTS();
      const Datum value = FunctionCall1(&convert, kept_value(type, item.value, arena));
      appendStringInfo(text, R"(%s{"value": %s, "count": )" INT64_FORMAT "}",
                       text->len == 0 ? "" : ",",
                       DatumGetCString(DirectFunctionCall1(jsonb_out, value)), item.count);
    }
    const Datum array =
        DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("[%s]", text->data)));
    return import_value(value_type(JSONBOID), array, arena);
  });
}

using Feed = SketchFeed;
constexpr OrderDependence kExact = OrderDependence::kNone;
constexpr OrderDependence kWithinError = OrderDependence::kTiesOrRounding;
constexpr OrderDependence kInOrder = OrderDependence::kAny;

constexpr auto kSynopses = std::to_array<Synopsis>({
    {"approx_count_distinct", &engine::kHyperLogLog, Feed::kHashes, as_count, kExact},
    {"approx_percentile", &engine::kPercentile, Feed::kWords, as_percentile, kWithinError},
    {"approx_top_k", &engine::kFrequentItems, Feed::kHashedValues, as_top_items, kWithinError},
    {"decayed_avg", &engine::kDecayedMean, Feed::kWordPairs, as_mean, kWithinError},
    {"first", &engine::kFirstValue, Feed::kOrderedValues, as_end_value, kInOrder},
    {"last", &engine::kLastValue, Feed::kOrderedValues, as_end_value, kInOrder},
    {"hll_agg", &engine::kHyperLogLog, Feed::kHashes, as_sketch, kExact},
    {"tdigest_agg", &engine::kTDigest, Feed::kWords, as_sketch, kWithinError},
    {"count_min_agg", &engine::kCountMin, Feed::kHashes, as_sketch, kExact},
    {"bloom_agg", &engine::kBloomFilter, Feed::kHashes, as_sketch, kExact},
    {"reservoir_agg", &engine::kReservoir, Feed::kTexts, as_sketch, kWithinError},
    {"histogram_agg", &engine::kHistogram, Feed::kWords, as_sketch, kWithinError},
    {"wavelet_agg", &engine::kWavelet, Feed::kWordPairs, as_sketch, kWithinError},
    {"merge_sketches", nullptr, Feed::kSketches, as_sketch, kWithinError},
});

}  // namespace

const Synopsis* find_synopsis(std::string_view name) {
  const Synopsis* found = std::ranges::find(kSynopses, name, &Synopsis::name);
  return found == kSynopses.end() ? nullptr : found;
}

const Synopsis* find_synopsis(Oid aggregate) {
  if (aggregate < FirstNormalObjectId ||
      get_func_namespace(aggregate) != get_namespace_oid("weir", true)) {
    return nullptr;
  }
  return find_synopsis(get_func_name(aggregate));
}

}  // namespace weir::pg
