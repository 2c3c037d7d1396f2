// The learners as aggregates. To the server a state is a bytea, which it can store and pass between
// processes. From one row to the next it is an expanded object, with the live learner inside.
#include <utility>

#include "engine/models/learner.h"
#include "pg/context_resource.h"
#include "pg/memory.h"
#include "pg/models/model_value.h"
#include "pg/rows.h"
#include "pg/text_form.h"
#include "pg/utf8.h"
#include "pg/value_type.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/expandeddatum.h"
#include "utils/lsyscache.h"
}

namespace weir::runtime {
namespace {

using engine::models::Algorithm;
using engine::models::DataType;
using engine::models::Example;
using engine::models::Learner;
using engine::models::Setup;

struct LiveLearner {
  ExpandedObjectHeader header;
  pg::ContextResource* memory;
  Learner* learner;
  void* flat;  // what the server last asked the size of, until it takes that
};

// The server calls these two in turn.
Size flat_size(ExpandedObjectHeader* header) {
  auto* live = reinterpret_cast<LiveLearner*>(header);
  if (live->flat == nullptr) {
    live->flat = pg::entry([&] {
      const std::string bytes = live->learner->save();
      return DatumGetPointer(
          pg::call_in(header->eoh_context, [&] { return pg::bytea_datum(bytes).value; }));
    });
  }
  return VARSIZE(live->flat);
}

void flatten(ExpandedObjectHeader* header, void* place, Size size) {
  if (flat_size(header) != size) elog(ERROR, "a learner changed while it was being stored");
  memcpy(place, reinterpret_cast<LiveLearner*>(header)->flat, size);
}

constexpr ExpandedObjectMethods kLearnerMethods{flat_size, flatten};

// All that follows raises and throws.

LiveLearner& new_live_learner(MemoryContext parent) {
  MemoryContext context =
      AllocSetContextCreateInternal(parent, "pg_weir learner", ALLOCSET_START_SMALL_SIZES);
  auto* live = static_cast<LiveLearner*>(MemoryContextAllocZero(context, sizeof(LiveLearner)));
  EOH_init_header(&live->header, &kLearnerMethods, context);
  live->memory =
      new (MemoryContextAlloc(context, sizeof(pg::ContextResource))) pg::ContextResource(context);
  return *live;
}

LiveLearner* live_learner_in(Datum state) {
  if (!VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(state))) return nullptr;
  ExpandedObjectHeader* header = DatumGetEOHP(state);
  return header->eoh_methods == &kLearnerMethods ? reinterpret_cast<LiveLearner*>(header) : nullptr;
}

LiveLearner& loaded_learner(Datum state, MemoryContext parent) {
  LiveLearner& live = new_live_learner(parent);
  live.learner = &Learner::load(pg::bytes_of(state), live.memory);
  live.learner->set_pause(pg::check_for_interrupts);
  return live;
}

const Learner& learner_to_read(Datum state) {
  const LiveLearner* live = live_learner_in(state);
  return *(live != nullptr ? *live : loaded_learner(state, CurrentMemoryContext)).learner;
}

MemoryContext aggregate_context(FunctionCallInfo fcinfo) {
  MemoryContext context = nullptr;
  return AggCheckCallContext(fcinfo, &context) != 0 ? context : CurrentMemoryContext;
}

// The first argument, which is not null.
LiveLearner& learner_to_change(FunctionCallInfo fcinfo) {
  const Datum state = PG_GETARG_DATUM(0);
  LiveLearner* live = live_learner_in(state);
  if (live == nullptr || !VARATT_IS_EXTERNAL_EXPANDED_RW(DatumGetPointer(state)))
    return loaded_learner(state, aggregate_context(fcinfo));
  if (live->flat != nullptr) pfree(std::exchange(live->flat, nullptr));
  return *live;
}

// A row with a null, also among its features, is passed over.
bool is_incomplete(FunctionCallInfo fcinfo, int features = 0) {
  for (int i = 1; i < PG_NARGS(); ++i) {
    if (PG_ARGISNULL(i)) return true;
  }
  return features != 0 && array_contains_nulls(PG_GETARG_ARRAYTYPE_P(features));
}

Datum same_state(FunctionCallInfo fcinfo) {
  fcinfo->isnull = PG_ARGISNULL(0);
  return PG_GETARG_DATUM(0);
}

std::span<const double> features_at(FunctionCallInfo fcinfo, int argument) {
  ArrayType* array = PG_GETARG_ARRAYTYPE_P(argument);
  const auto count = static_cast<std::size_t>(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)));
  // A value in a batch need not be aligned.
  return {static_cast<double*>(
              memcpy(palloc(count * sizeof(double)), ARR_DATA_PTR(array), count * sizeof(double))),
          count};
}

Datum learn_row(FunctionCallInfo fcinfo, Setup setup, const Example& example) {
  setup.features = example.features.size();
  LiveLearner& live =
      PG_ARGISNULL(0) ? new_live_learner(aggregate_context(fcinfo)) : learner_to_change(fcinfo);
  pg::with_model_errors([&] {
    if (live.learner == nullptr) live.learner = &Learner::make(setup, live.memory);
    live.learner->set_pause(pg::check_for_interrupts);
    live.learner->add(setup, example);
  });
  return EOHPGetRWDatum(&live.header);
}

struct LabelType {
  DataType type;
  pg::ValueType given;
};

LabelType& label_type(FmgrInfo& function) {
  if (function.fn_extra == nullptr) {
    auto* label = static_cast<LabelType*>(MemoryContextAlloc(function.fn_mcxt, sizeof(LabelType)));
    const Oid type = getBaseType(get_fn_expr_argtype(&function, 1));
    label->type = type == BOOLOID ? DataType::kBoolean : DataType::kString;
    if (type == INT2OID || type == INT4OID || type == INT8OID) label->type = DataType::kInteger;
    label->given = pg::value_type(type);
    function.fn_extra = label;
  }
  return *static_cast<LabelType*>(function.fn_extra);
}

// Equal labels have one text, whatever the session's settings.
const char* text_of_label(const pg::ValueType& type, Datum label) {
  if (type.base == BOOLOID) return DatumGetBool(label) ? "true" : "false";
  if (type.base == BPCHAROID) return TextDatumGetCString(DirectFunctionCall1(rtrim1, label));
  if (type.base == NUMERICOID) label = DirectFunctionCall1(numeric_trim_scale, label);
  return pg::to_text_form(type, label);
}

Datum learn_label(FunctionCallInfo fcinfo, Algorithm algorithm) {
  if (is_incomplete(fcinfo, 2)) return same_state(fcinfo);
  const LabelType& label = label_type(*fcinfo->flinfo);
  const char* text = text_of_label(label.given, PG_GETARG_DATUM(1));
  text = pg::to_utf8(text);
  return learn_row(fcinfo, {algorithm, 0, 0, label.type}, {features_at(fcinfo, 2), 0, text});
}

}  // namespace

WEIR_SQL_FUNCTION(weir_linear_step) {
  if (is_incomplete(fcinfo, 2)) return same_state(fcinfo);
  return learn_row(fcinfo, {Algorithm::kLinearRegression, 0},
                   {features_at(fcinfo, 2), PG_GETARG_FLOAT8(1)});
}

WEIR_SQL_FUNCTION(weir_learner_merge) {
  LiveLearner& live = learner_to_change(fcinfo);
  const Learner& later = learner_to_read(PG_GETARG_DATUM(1));
  pg::with_model_errors([&] { live.learner->merge(later); });
  return EOHPGetRWDatum(&live.header);
}

WEIR_SQL_FUNCTION(weir_logistic_step) {
  return learn_label(fcinfo, Algorithm::kLogisticRegression);
}

WEIR_SQL_FUNCTION(weir_tree_step) { return learn_label(fcinfo, Algorithm::kHoeffdingTree); }

WEIR_SQL_FUNCTION(weir_kmeans_step) {
  if (is_incomplete(fcinfo, 1)) return same_state(fcinfo);
  return learn_row(fcinfo, {Algorithm::kKMeans, 0, static_cast<double>(PG_GETARG_INT32(2))},
                   {features_at(fcinfo, 1)});
}

WEIR_SQL_FUNCTION(weir_drift_step) {
  constexpr double kUsualDelta = 0.002;
  if (is_incomplete(fcinfo)) return same_state(fcinfo);
  const double x = PG_GETARG_FLOAT8(1);
  return learn_row(fcinfo,
                   {Algorithm::kDrift, 0, PG_NARGS() > 2 ? PG_GETARG_FLOAT8(2) : kUsualDelta},
                   {{&x, 1}});
}

WEIR_SQL_FUNCTION(weir_learnt_model) {
  const Learner& learner = learner_to_read(PG_GETARG_DATUM(0));
  return pg::model_value(pg::with_model_errors([&] { return learner.result(); }));
}

WEIR_SQL_FUNCTION(weir_drift_report) {
  const Learner& learner = learner_to_read(PG_GETARG_DATUM(0));
  const std::string json = learner.result();
  return pg::call([&] { return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.c_str())); });
}

}  // namespace weir::runtime
