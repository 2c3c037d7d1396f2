// weir.predict() as the server calls it, a row at a time.
#include <array>

#include "pg/models/predictor.h"
#include "pg/nodes.h"

extern "C" {
#include "utils/datum.h"
}

namespace weir::runtime {
namespace {

struct PredictionSite {
  PredictionSite(pg::Predictor::Source source, Oid type)
      : predictor(source, pg::features_in_value(type)) {}

  pg::Predictor predictor;
  engine::Arena arena;
};

Datum predict_row(FunctionCallInfo fcinfo, pg::Predictor::Source source) {
  FmgrInfo& function = *fcinfo->flinfo;
  if (function.fn_extra == nullptr) {
    const Oid type = get_fn_expr_argtype(&function, 1);
    function.fn_extra =
        pg::owned_by(function.fn_mcxt, std::make_unique<PredictionSite>(source, type));
  }
  auto& site = *static_cast<PredictionSite*>(function.fn_extra);
  site.arena.reset();
  const std::array<engine::Argument, 2> arguments{
      {{{}, PG_GETARG_DATUM(0), true}, {{}, PG_GETARG_DATUM(1), true}}};
  const engine::Column result =
      site.predictor.predict({arguments, 1, engine::all_rows(1), site.arena});
  if (result.is_null(0)) PG_RETURN_NULL();
  return datumCopy(result.values[0], false, -1);
}

}  // namespace

WEIR_SQL_FUNCTION(weir_predict) { return predict_row(fcinfo, pg::Predictor::Source::kValue); }

WEIR_SQL_FUNCTION(weir_predict_by_name) {
  const auto* call = pg::as<FuncExpr>(fcinfo->flinfo->fn_expr);
  const bool is_fixed = call != nullptr && IsA(call, FuncExpr) && IsA(linitial(call->args), Const);
  return predict_row(fcinfo,
                     is_fixed ? pg::Predictor::Source::kFixedName : pg::Predictor::Source::kName);
}

}  // namespace weir::runtime
