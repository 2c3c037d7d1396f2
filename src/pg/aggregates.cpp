// Chooses how each aggregate is kept. Stored states depend on that choice, and on the kernel: to
// change either for an existing aggregate takes a new AggregateMethod.
#include "pg/aggregates.h"

#include "engine/aggregates/aggregate_kernels.h"
#include "pg/aggregate_definition.h"
#include "pg/models/learner_call.h"
#include "pg/server_totals.h"
#include "pg/synopsis/synopsis.h"
#include "pg/transition_aggregate.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace weir::pg {
namespace {

using engine::Bitwise;
using engine::Extreme;
using engine::Moment;
using engine::Quantifier;
using engine::Total;

void throw_bigint_overflow() {
  call([] {
    ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errmsg("bigint out of range"));
  });
}

void throw_float_overflow() {
  call([] { float_overflow_error(); });
}

struct KernelRequest {
  const Aggref* aggref;
  Workspace& workspace;
  std::pmr::memory_resource* memory;

  [[nodiscard]] engine::FloatWidth width() const {
    return linitial_oid(aggref->aggargtypes) == FLOAT4OID ? engine::FloatWidth::kSingle
                                                          : engine::FloatWidth::kDouble;
  }
};

using Kernel = std::unique_ptr<engine::Aggregate> (*)(const KernelRequest&);

template <auto kMake, auto... kOptions>
std::unique_ptr<engine::Aggregate> plain(const KernelRequest& request) {
  return kMake(kOptions..., request.memory);
}

template <auto kMake, auto... kOptions>
std::unique_ptr<engine::Aggregate> on_floats(const KernelRequest& request) {
  return kMake(request.width(), kOptions..., request.memory);
}

template <Moment kMoment>
constexpr Kernel kMoments = on_floats<engine::make_float_moment, kMoment, throw_float_overflow>;

template <Total kTotal>
std::unique_ptr<engine::Aggregate> on_numerics(const KernelRequest& request) {
  return make_numeric_total(kTotal, request.aggref, request.workspace, request.memory);
}

template <Total kTotal>
std::unique_ptr<engine::Aggregate> on_intervals(const KernelRequest& request) {
  return make_interval_total(kTotal, request.workspace, request.memory);
}

struct KernelEntry {
  Kernel kernel;
  std::array<Oid, 8> aggregates;
  bool retracts = false;
};

constexpr bool kRetracts = true;

constexpr auto kKernels = std::to_array<KernelEntry>({
    {plain<engine::make_count>, {F_COUNT_, F_COUNT_ANY}, kRetracts},
    {plain<engine::make_bigint_sum, throw_bigint_overflow>, {F_SUM_INT2, F_SUM_INT4}, kRetracts},
    {plain<engine::make_wide_integer_sum>, {F_SUM_INT8}, kRetracts},
    {plain<engine::make_integer_mean>, {F_AVG_INT2, F_AVG_INT4, F_AVG_INT8}, kRetracts},
    {plain<engine::make_integer_extreme, Extreme::kMin>,
     {F_MIN_INT2, F_MIN_INT4, F_MIN_INT8, F_MIN_MONEY, F_MIN_DATE, F_MIN_TIME, F_MIN_TIMESTAMP,
      F_MIN_TIMESTAMPTZ}},
    {plain<engine::make_integer_extreme, Extreme::kMax>,
     {F_MAX_INT2, F_MAX_INT4, F_MAX_INT8, F_MAX_MONEY, F_MAX_DATE, F_MAX_TIME, F_MAX_TIMESTAMP,
      F_MAX_TIMESTAMPTZ}},
    {plain<engine::make_bitwise, Bitwise::kAnd>, {F_BIT_AND_INT2, F_BIT_AND_INT4, F_BIT_AND_INT8}},
    {plain<engine::make_bitwise, Bitwise::kOr>, {F_BIT_OR_INT2, F_BIT_OR_INT4, F_BIT_OR_INT8}},
    {plain<engine::make_bitwise, Bitwise::kXor>,
     {F_BIT_XOR_INT2, F_BIT_XOR_INT4, F_BIT_XOR_INT8},
     kRetracts},
    {plain<engine::make_quantifier, Quantifier::kEvery>, {F_BOOL_AND, F_EVERY}, kRetracts},
    {plain<engine::make_quantifier, Quantifier::kAny>, {F_BOOL_OR}, kRetracts},
    {on_floats<engine::make_float_sum, throw_float_overflow>, {F_SUM_FLOAT4, F_SUM_FLOAT8}},
    {on_floats<engine::make_float_extreme, Extreme::kMin>, {F_MIN_FLOAT4, F_MIN_FLOAT8}},
    {on_floats<engine::make_float_extreme, Extreme::kMax>, {F_MAX_FLOAT4, F_MAX_FLOAT8}},
    {kMoments<Moment::kMean>, {F_AVG_FLOAT4, F_AVG_FLOAT8}},
    {kMoments<Moment::kPopulationVariance>, {F_VAR_POP_FLOAT4, F_VAR_POP_FLOAT8}},
    {kMoments<Moment::kSampleVariance>,
     {F_VAR_SAMP_FLOAT4, F_VAR_SAMP_FLOAT8, F_VARIANCE_FLOAT4, F_VARIANCE_FLOAT8}},
    {kMoments<Moment::kPopulationDeviation>, {F_STDDEV_POP_FLOAT4, F_STDDEV_POP_FLOAT8}},
    {kMoments<Moment::kSampleDeviation>,
     {F_STDDEV_SAMP_FLOAT4, F_STDDEV_SAMP_FLOAT8, F_STDDEV_FLOAT4, F_STDDEV_FLOAT8}},
    {on_numerics<Total::kSum>, {F_SUM_NUMERIC}},
    {on_numerics<Total::kMean>, {F_AVG_NUMERIC}},
    {on_intervals<Total::kSum>, {F_SUM_INTERVAL}},
    {on_intervals<Total::kMean>, {F_AVG_INTERVAL}},
});

std::unique_ptr<engine::Aggregate> on_sketches(const KernelRequest& request) {
  const Synopsis* synopsis = call([&] { return find_synopsis(request.aggref); });
  return make_synopsis_kernel(*synopsis, request.aggref, request.memory);
}

constexpr KernelEntry kSynopsisKernel{on_sketches, {}};

// Raises.
const KernelEntry* find_kernel(const Aggref* aggref) {
  if (find_synopsis(aggref) != nullptr) return &kSynopsisKernel;
  for (const KernelEntry& entry : kKernels) {
    if (std::ranges::count(entry.aggregates, aggref->aggfnoid) != 0) return &entry;
  }
  return nullptr;
}

// Raises.
bool needs_sorted_input(const Aggref* aggref) {
  if (input_order(aggref) == NIL) return false;
  const OrderDependence dependence = order_dependence(aggref);
  // DISTINCT leaves no ties and promises no order of rounding, but ORDER BY settles both.
  return dependence == OrderDependence::kAny ||
         (dependence == OrderDependence::kTiesOrRounding && aggref->aggorder != NIL);
}

}  // namespace

AggregateMethod choose_aggregate_method(const Aggref* aggref) {
  if (AGGKIND_IS_ORDERED_SET(aggref->aggkind) || needs_sorted_input(aggref)) {
    return AggregateMethod::kReplay;
  }
  if (find_kernel(aggref) != nullptr) return AggregateMethod::kKernel;
  return has_storable_state(aggref) ? AggregateMethod::kTransition : AggregateMethod::kReplay;
}

bool can_merge(const Aggref* aggref) {
  const AggregateMethod method = choose_aggregate_method(aggref);
  return method == AggregateMethod::kKernel ||
         (method == AggregateMethod::kTransition && define_aggregate(aggref).combine != InvalidOid);
}

bool can_retract(const Aggref* aggref) {
  return choose_aggregate_method(aggref) == AggregateMethod::kKernel &&
         find_kernel(aggref)->retracts;
}

bool ignores_order(const Aggref* aggref) {
  return order_dependence(aggref) != OrderDependence::kAny;
}

void check_aggregate_arguments(const Aggref* aggref) {
  const Synopsis* synopsis = find_synopsis(aggref);
  entry([&] {
    synopsis != nullptr ? check_synopsis_call(*synopsis, aggref) : check_learner_parameter(aggref);
  });
}

bool is_combine(const Aggref* aggref) {
  return !is_built_in(aggref) && std::string_view(get_func_name(aggref->aggfnoid)) == "combine" &&
         get_func_namespace(aggref->aggfnoid) == get_namespace_oid("weir", true);
}

std::unique_ptr<engine::Aggregate> make_aggregate(const Aggref* aggref, Workspace& workspace,
                                                  std::pmr::memory_resource* memory) {
  const KernelEntry* entry = call([&] { return find_kernel(aggref); });
  if (entry == nullptr) return make_transition_aggregate(aggref, workspace, memory);
  call([&] { check_aggregate_privileges(aggref, define_aggregate(aggref)); });
  return entry->kernel({aggref, workspace, memory});
}

}  // namespace weir::pg
