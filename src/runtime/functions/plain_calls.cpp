// The functions of plain_operator.sql.

#include <algorithm>

#include "catalog/schema.h"
#include "pg/nodes.h"
#include "pg/rows.h"
#include "plan/plain_select.h"
#include "runtime/functions/plain_operator.h"

extern "C" {
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/typcache.h"
}

namespace weir::runtime {
namespace {

[[noreturn]] void refuse_call() {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("this function of pg_weir cannot be called directly"));
}

// Throws.
PlainPlan read_plan(Datum written) {
  const List* parts =
      pg::call([&] { return static_cast<List*>(stringToNode(TextDatumGetCString(written))); });
  const auto types_in = [&](plan::PlainPart part) {
    std::vector<pg::ValueType> types;
    for (const Expr* each : pg::each<Expr>(pg::each<List>(parts)[part]))
      types.push_back(pg::call([&] { return pg::value_type_of(each); }));
    return types;
  };
  return {pg::each<Node>(parts)[plan::kPlainOperator], types_in(plan::kPlainInputs),
          types_in(plan::kPlainOutputs),
          static_cast<std::size_t>(intVal(list_nth(parts, plan::kPlainKeys)))};
}

// One place in a plan at which an operator is called.
class Site {
 public:
  using Make = std::unique_ptr<PlainOperator> (*)(const PlainPlan&, PlainResult&);

  // `make` may be null, to go by the plan.
  static Site& at(FmgrInfo* function, Datum plan, Make make) {
    if (function->fn_extra == nullptr) {
      const pg::InContext inside(function->fn_mcxt);
      function->fn_extra =
          pg::owned_by(function->fn_mcxt, std::make_unique<Site>(read_plan(plan), make));
    }
    return *static_cast<Site*>(function->fn_extra);
  }

  Site(PlainPlan plan, Make make)
      : plan_(std::move(plan)), result(plan_.outputs, CurrentMemoryContext) {
    if (make == nullptr) make = IsA(plan_.what, Query) ? make_plain_pattern : make_plain_preference;
    runner = make(plan_, result);
  }

  Values inputs(const NullableDatum* arguments) {
    constexpr std::size_t kMost = plan::kMostPlainArguments;
    if (plan_.inputs.size() <= kMost) return {arguments, plan_.inputs.size()};
    wide_.assign(arguments, arguments + kMost);
    wide_.resize(plan_.inputs.size());
    pg::call([&] {
      HeapTupleHeader rest = DatumGetHeapTupleHeader(arguments[kMost].value);
      for (std::size_t i = kMost; i < wide_.size(); ++i)
        wide_[i].value =
            GetAttributeByNum(rest, static_cast<AttrNumber>(i - kMost + 1), &wide_[i].isnull);
    });
    return wide_;
  }

 private:
  PlainPlan plan_;
  std::vector<NullableDatum> wide_;

 public:
  PlainResult result;
  std::unique_ptr<PlainOperator> runner;
  std::unique_ptr<PlainOperator::Group> only_group;  // of a SELECT STREAM
  bool is_giving = false;
};

struct State {
  Site* site = nullptr;
  std::unique_ptr<PlainOperator::Group> group;
};

void clear_result(Datum site) { reinterpret_cast<Site*>(DatumGetPointer(site))->result.clear(); }

State* begin_group(FunctionCallInfo fcinfo) {
  MemoryContext lifetime = nullptr;
  const Datum plan = pg::call([&] {
    const Aggref* call = AggCheckCallContext(fcinfo, &lifetime) == AGG_CONTEXT_AGGREGATE
                             ? AggGetAggref(fcinfo)
                             : nullptr;
    const auto* given = call == nullptr ? nullptr : pg::as<FuncExpr>(call->aggfilter);
    if (given == nullptr || !IsA(given, FuncExpr) ||
        (fcinfo->flinfo->fn_extra == nullptr &&
         given->funcid != catalog::internal_function("_given")))
      refuse_call();
    const auto* text = pg::as<Const>(linitial(given->args));
    if (!IsA(text, Const) || text->constisnull) refuse_call();
    return text->constvalue;
  });
  Site& site = Site::at(fcinfo->flinfo, plan, nullptr);
  // So that no temporary file is left if the query ends early.
  pg::call([&] { AggRegisterCallback(fcinfo, clear_result, PointerGetDatum(&site)); });
  return pg::owned_by(lifetime, std::make_unique<State>(State{&site, site.runner->begin_group()}));
}

// Raises.
Datum give_next(FunctionCallInfo fcinfo, Site& site) {
  const NullableDatum row = site.result.next();
  site.is_giving = !row.isnull;
  pg::as<ReturnSetInfo>(fcinfo->resultinfo)->isDone =
      row.isnull ? ExprEndResult : ExprMultipleResult;
  fcinfo->isnull = row.isnull;
  return row.value;
}

}  // namespace

WEIR_SQL_FUNCTION(weir_plan_out) { PG_RETURN_CSTRING(pstrdup("...")); }

WEIR_SQL_FUNCTION(weir_given) { PG_RETURN_BOOL(true); }

WEIR_SQL_FUNCTION(weir_run_step) {
  State* state =
      PG_ARGISNULL(0) ? begin_group(fcinfo) : reinterpret_cast<State*>(PG_GETARG_POINTER(0));
  state->group->add(state->site->inputs(&fcinfo->args[1]));
  PG_RETURN_POINTER(state);
}

WEIR_SQL_FUNCTION(weir_run_end) {
  if (AggCheckCallContext(fcinfo, nullptr) == 0) refuse_call();
  State& state = *reinterpret_cast<State*>(PG_GETARG_POINTER(0));
  state.group->finish();
  PG_RETURN_POINTER(state.site);
}

WEIR_SQL_FUNCTION(weir_rows) {
  return give_next(fcinfo, *reinterpret_cast<Site*>(PG_GETARG_POINTER(0)));
}

WEIR_SQL_FUNCTION(weir_best_in_chunks) {
  if (PG_ARGISNULL(0) || fcinfo->resultinfo == nullptr) refuse_call();
  Site& site = Site::at(fcinfo->flinfo, PG_GETARG_DATUM(0), make_chunked_preference);
  if (!site.only_group) {
    site.only_group = site.runner->begin_group();
    RegisterExprContextCallback(pg::as<ReturnSetInfo>(fcinfo->resultinfo)->econtext, clear_result,
                                PointerGetDatum(&site));
  }
  if (!PG_GETARG_BOOL(1)) {
    site.only_group->add(site.inputs(&fcinfo->args[2]));
  } else if (!site.is_giving) {
    site.only_group->finish();
  }
  return give_next(fcinfo, site);
}

WEIR_SQL_FUNCTION(weir_field) {
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) refuse_call();
  HeapTupleData row{};
  row.t_data = PG_GETARG_HEAPTUPLEHEADER(0);
  row.t_len = HeapTupleHeaderGetDatumLength(row.t_data);
  TupleDesc columns = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row.t_data),
                                             HeapTupleHeaderGetTypMod(row.t_data));
  const int32 number = PG_GETARG_INT32(1);
  if (number < 1 || number > columns->natts ||
      TupleDescAttr(columns, number - 1)->atttypid != get_fn_expr_rettype(fcinfo->flinfo))
    refuse_call();
  const Datum value = heap_getattr(&row, number, columns, &fcinfo->isnull);
  ReleaseTupleDesc(columns);
  return value;
}

}  // namespace weir::runtime
